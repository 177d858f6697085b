// Uses a widget after its release, unless it has an argument. The linker binds its calls.
#include <stdio.h>

void* widget_new(long value);
void widget_free(void* widget);
long widget_read(void* widget);
double widget_mix(void* widget, int a, int b, int c, int d, int e, int f, double x, int g, int h);

int main(int argc, char** argv) {
  void* widget = widget_new(7);
  printf("%.1f\n", widget_mix(widget, 1, 1, 1, 1, 1, 2, 0.5, 3, 4));
  if (argc == 1) widget_free(widget);
  printf("%ld\n", widget_read(widget));
}
