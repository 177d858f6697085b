// A library whose release function has an observable effect.
#include <stdlib.h>

int release_count;

void* resource_new(void) { return calloc(1, 32); }
void* resource_new_plain(void) { return calloc(1, 32); }
void resource_attach(void* resource) {}
long resource_read(long* resource) { return resource[3]; }

void resource_free(void* resource) {
  ++release_count;
  free(resource);
}

// Uses the handle, and releases it last.
void resource_finish(void* resource) { free(resource); }
