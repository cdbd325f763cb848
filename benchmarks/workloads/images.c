// Encodes, decodes and resizes a made-up picture with the stb libraries (Debian: libstb-dev).
// Usage: images ROUNDS
// flags: -lm
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 320, HEIGHT = 240, CHANNELS = 3, BYTES = WIDTH * HEIGHT * CHANNELS };
enum format { PNG, JPEG, BMP, TGA, FORMATS };

struct buffer {
    unsigned char bytes[2 * BYTES];
    int length;
};

static uint32_t checksum(uint32_t sum, const unsigned char *bytes, int length)
{
    // A sparse sample keeps the time in stb and not here.
    for (int i = 0; i < length; i += 7)
        sum = (sum ^ bytes[i]) * 16777619u;
    return sum;
}

// Gradients, rings and a little noise, so that the compressors find both runs and detail.
static void paint(unsigned char *pixel, int round)
{
    uint32_t noise = round + 1;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            noise = noise * 1664525u + 1013904223u;
            *pixel++ = x + round;
            *pixel++ = (x * x + y * y) / 512 * 16;
            *pixel++ = y + (x > WIDTH / 2 ? noise >> 29 : 0);
        }
    }
}

static void append(void *context, void *bytes, int length)
{
    struct buffer *file = context;
    if (file->length + length > (int)sizeof file->bytes)
        abort();
    memcpy(file->bytes + file->length, bytes, length);
    file->length += length;
}

static int encode(enum format format, const unsigned char *picture, struct buffer *file)
{
    file->length = 0;
    switch (format) {
    case PNG:
        return stbi_write_png_to_func(append, file, WIDTH, HEIGHT, CHANNELS, picture, 0);
    case JPEG:
        return stbi_write_jpg_to_func(append, file, WIDTH, HEIGHT, CHANNELS, picture, 85);
    case BMP:
        return stbi_write_bmp_to_func(append, file, WIDTH, HEIGHT, CHANNELS, picture);
    default:
        return stbi_write_tga_to_func(append, file, WIDTH, HEIGHT, CHANNELS, picture);
    }
}

static uint32_t round_trip(uint32_t sum, enum format format, const unsigned char *picture)
{
    static struct buffer file;
    int width, height, channels;
    if (!encode(format, picture, &file))
        abort();
    unsigned char *decoded =
        stbi_load_from_memory(file.bytes, file.length, &width, &height, &channels, CHANNELS);
    if (!decoded || (format != JPEG && memcmp(decoded, picture, BYTES) != 0))
        abort();
    sum = checksum(sum + file.length, decoded, BYTES);
    stbi_image_free(decoded);
    return sum;
}

static uint32_t resize(uint32_t sum, const unsigned char *picture, int width, int height)
{
    unsigned char *resized = malloc(width * height * CHANNELS);
    if (!stbir_resize_uint8(picture, WIDTH, HEIGHT, 0, resized, width, height, 0, CHANNELS))
        abort();
    sum = checksum(sum, resized, width * height * CHANNELS);
    free(resized);
    return sum;
}

int main(int argc, char **argv)
{
    static unsigned char picture[BYTES];
    int rounds = argc > 1 ? atoi(argv[1]) : 1;
    uint32_t sum = 2166136261u;
    for (int round = 0; round < rounds; round++) {
        paint(picture, round);
        for (enum format format = PNG; format < FORMATS; format++)
            sum = round_trip(sum, format, picture);
        sum = resize(sum, picture, WIDTH * 3 / 2, HEIGHT * 3 / 2);
        sum = resize(sum, picture, WIDTH / 3, HEIGHT / 3);
    }
    printf("%d rounds, checksum %08x\n", rounds, sum);
    return 0;
}
