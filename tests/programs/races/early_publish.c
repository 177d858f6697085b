// expect: uninitialized-use
// An entry is published before it is initialized.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int* volatile* volatile queued_entry;
static int payload;

static void* consume_entry(void* unused) {
  for (int i = 0; i < 30; ++i, usleep(100)) {
    pthread_mutex_lock(&lock);
    if (queued_entry != NULL) ++**queued_entry;  // used
    pthread_mutex_unlock(&lock);
  }
  return unused;
}

int main(void) {
  pthread_t consumer;
  pthread_create(&consumer, NULL, consume_entry, NULL);
  usleep(1000);
  int* volatile* entry = malloc(sizeof *entry);  // allocated
#ifdef FIXED
  *entry = &payload;
#endif
  pthread_mutex_lock(&lock);
  queued_entry = entry;
  pthread_mutex_unlock(&lock);
  *entry = &payload;
  return pthread_join(consumer, NULL);
}
