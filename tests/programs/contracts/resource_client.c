// Uses a resource after its release, through its own GOT.
void* resource_new(void);
void resource_free(void* resource);
long resource_read(void* resource);

long use_after_release(void) {
  void* resource = resource_new();
  resource_free(resource);
  return resource_read(resource) + 1;
}
