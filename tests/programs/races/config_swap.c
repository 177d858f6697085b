// expect: use-after-free
// A reader loads a pointer under the lock and uses it after unlocking. A writer replaces and frees it once.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int** volatile config;

static int** load_config(void) {
  int** new_config = malloc(sizeof *new_config);  // allocated
  *new_config = calloc(1, sizeof(int));
  return new_config;
}

static void* reload_config(void* unused) {
  usleep(2000);
  pthread_mutex_lock(&lock);
  free(config);  // freed
  config = load_config();
  pthread_mutex_unlock(&lock);
  return unused;
}

int main(void) {
  config = load_config();
  pthread_t writer;
  pthread_create(&writer, NULL, reload_config, NULL);
  int total = 0;
  for (int i = 0; i < 30; ++i) {
    pthread_mutex_lock(&lock);
    int** current_config = config;
#ifdef FIXED
    total += **current_config;
    pthread_mutex_unlock(&lock);
#else
    pthread_mutex_unlock(&lock);
    total += **current_config;  // used
#endif
    usleep(100);
  }
  return pthread_join(writer, NULL) + total;
}
