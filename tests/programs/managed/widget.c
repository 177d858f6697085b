// A C library with handles, for managed programs to misuse. With -DWITH_JNI it has Java's entry points too.
#include <stdlib.h>

typedef struct {
  long* value;
  long storage;
} Widget;

Widget* widget_new(long value) {
  Widget* widget = malloc(sizeof *widget);
  widget->storage = value;
  widget->value = &widget->storage;
  return widget;
}

// The optimizer makes this a tail call, which leaves no frame.
void widget_free(Widget* widget) { free(widget); }

// Without whofreed, glibc's free overwrites widget->value.
long widget_read(volatile Widget* widget) {
  long sum = 0;
  for (int i = 0; i < 2000; ++i) sum += *widget->value;
  return sum / 2000;
}

double widget_mix(Widget* widget, int a, int b, int c, int d, int e, int f, double x, int g, int h) {
  return (double)(*widget->value + a + b + c + d + e + (100 * f) + (1000 * g) + (10000 * h)) + x;
}

#ifdef WITH_JNI
long Java_EarlyFinalizer_create(void* jvm, void* type, long value) { return (long)widget_new(value); }
void Java_EarlyFinalizer_destroy(void* jvm, void* type, long handle) { widget_free((Widget*)handle); }
long Java_EarlyFinalizer_read(void* jvm, void* type, long handle) { return widget_read((Widget*)handle); }
#endif
