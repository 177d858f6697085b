// Reads a freed block and then crashes. argv[1] selects whether the invalid pointer came from that block.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct Document {
  char* text;
};

static char* read_stale_text(char* text) {
  struct Document* document = malloc(sizeof *document);
  document->text = text;
  free(document);
  return document->text;
}

int main(int argc, char** argv) {
  char* inaccessible_page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* text = read_stale_text(inaccessible_page);
  if (strcmp(argv[1], "related") != 0) text = strchr(argv[1], '=');
  return *text;
}
