// Small functions called very often, directly and through pointers: the hard case for an instrumenting profiler.
// Usage: calls ROUNDS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEYS = 2000, EXPRESSION_DEPTH = 10, QUEENS = 8 };

static uint32_t random_state = 1;

static uint32_t next_random(void)
{
    random_state = random_state * 1664525u + 1013904223u;
    return random_state >> 8;
}

// An AVL tree, ordered by a comparison function.

typedef int comparison(uint32_t, uint32_t);

struct node {
    struct node *child[2];
    uint32_t key;
    int height;
};

static int rising(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int falling(uint32_t a, uint32_t b)
{
    return rising(b, a);
}

static int height(const struct node *node)
{
    return node ? node->height : 0;
}

static struct node *measured(struct node *node)
{
    int left = height(node->child[0]), right = height(node->child[1]);
    node->height = 1 + (left > right ? left : right);
    return node;
}

static struct node *lift(struct node *node, int side)
{
    struct node *top = node->child[side];
    node->child[side] = top->child[!side];
    top->child[!side] = measured(node);
    return measured(top);
}

static struct node *insert(struct node *node, struct node *leaf, comparison *compare)
{
    if (!node)
        return leaf;
    int side = compare(leaf->key, node->key) > 0;
    struct node *grown = node->child[side] = insert(node->child[side], leaf, compare);
    if (height(grown) - height(node->child[!side]) < 2)
        return measured(node);
    if (height(grown->child[!side]) > height(grown->child[side]))
        node->child[side] = lift(grown, !side);
    return lift(node, side);
}

static uint32_t fold(const struct node *node, uint32_t sum)
{
    if (!node)
        return sum;
    return fold(node->child[1], fold(node->child[0], sum) * 31 + node->key);
}

static uint32_t sort_by_tree(comparison *compare)
{
    static struct node nodes[KEYS];
    struct node *root = NULL;
    for (int i = 0; i < KEYS; i++) {
        nodes[i] = (struct node){.key = next_random(), .height = 1};
        root = insert(root, &nodes[i], compare);
    }
    return fold(root, 0);
}

// An expression tree whose nodes evaluate themselves, as virtual methods would.

struct term {
    uint32_t (*value)(const struct term *, uint32_t x);
    const struct term *left, *right;
    uint32_t constant;
};

static uint32_t constant(const struct term *term, uint32_t x)
{
    (void)x;
    return term->constant;
}

static uint32_t variable(const struct term *term, uint32_t x)
{
    return x + term->constant;
}

static uint32_t sum(const struct term *term, uint32_t x)
{
    return term->left->value(term->left, x) + term->right->value(term->right, x);
}

static uint32_t product(const struct term *term, uint32_t x)
{
    return term->left->value(term->left, x) * (term->right->value(term->right, x) | 1);
}

static const struct term *grow(struct term **unused, int depth)
{
    struct term *term = (*unused)++;
    term->constant = next_random();
    if (depth == 0) {
        term->value = term->constant % 2 ? constant : variable;
        return term;
    }
    term->value = term->constant % 3 ? sum : product;
    term->left = grow(unused, depth - 1);
    term->right = grow(unused, depth - 1);
    return term;
}

static uint32_t tabulate_expression(void)
{
    static struct term terms[2 << EXPRESSION_DEPTH];
    struct term *unused = terms;
    const struct term *root = grow(&unused, EXPRESSION_DEPTH);
    uint32_t total = 0;
    for (uint32_t x = 0; x < 40; x++)
        total += root->value(root, x);
    return total;
}

// Plain recursion.

static int queens(int row, unsigned columns, unsigned left, unsigned right)
{
    if (row == QUEENS)
        return 1;
    int ways = 0;
    for (unsigned square = 1; square < 1u << QUEENS; square <<= 1)
        if (!(square & (columns | left | right)))
            ways += queens(row + 1, columns | square, (left | square) << 1, (right | square) >> 1);
    return ways;
}

static int takeuchi(int x, int y, int z)
{
    if (y >= x)
        return z;
    return takeuchi(takeuchi(x - 1, y, z), takeuchi(y - 1, z, x), takeuchi(z - 1, x, y));
}

int main(int argc, char **argv)
{
    int rounds = argc > 1 ? atoi(argv[1]) : 1;
    uint32_t total = 0;
    for (int round = 0; round < rounds; round++) {
        total += sort_by_tree(round % 2 ? rising : falling);
        total += tabulate_expression();
        total += queens(0, round % 2, 0, 0);
        total += takeuchi(18, 12, 5 + round % 2);
    }
    printf("%d rounds, checksum %08x\n", rounds, total);
    return 0;
}
