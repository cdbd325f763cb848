/* loop THREADS CALLS: each thread calls tick. Exits with 3. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static int calls, total;
int *nowhere;

void tick(int step) {
  __asm__(".globl in_tick\nin_tick: nop\n.globl next_in_tick\nnext_in_tick: nop");
  __atomic_add_fetch(&total, 1, __ATOMIC_RELAXED);
}

static void *work(void *unused) {
  for (int step = 0; step < calls; step++) tick(step);
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t threads[8];
  int extra = atoi(argv[1]) - 1;
  char buffer[20], *place = buffer;
  long size = sizeof buffer;
  calls = atoi(argv[2]);
  for (int i = 0; i < extra; i++) pthread_create(&threads[i], NULL, work, NULL);
  work(NULL);
  for (int i = 0; i < extra; i++) pthread_join(threads[i], NULL);
  __asm__ volatile(".globl fill\nfill: rep stosb" : "+D"(place), "+c"(size) : "a"(0) : "memory");
  printf("%d\n", total);
  return 3;
}
