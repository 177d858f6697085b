// Calls contract functions with each class of argument and result. With -DLIBRARY it defines them instead.
// NOLINTBEGIN(modernize-avoid-setjmp-longjmp, modernize-avoid-c-arrays, bugprone-macro-parentheses)
#include <alloca.h>
#include <immintrin.h>
#include <pthread.h>

#include <cerrno>
#include <csetjmp>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <initializer_list>

struct Large {
  long words[150];
};
struct alignas(64) Aligned {
  long value;
};

extern "C" {
double abi_sum(int pair_count, ...);
Large abi_large(Large large, long increment);
long abi_aligned(Aligned aligned);
[[gnu::target("avx")]] __m256d abi_vector(__m256d left, __m256d right);
_Complex long double abi_complex(long double real, long double imaginary);
void abi_throw(int value);
void abi_jump(std::jmp_buf target);
int abi_errno();
}

#ifdef LIBRARY
double abi_sum(int pair_count, ...) {
  va_list arguments;
  va_start(arguments, pair_count);
  double sum = 0;
  for (int i = 1; i <= pair_count; ++i) {
    sum += i * va_arg(arguments, long);
    sum += i * va_arg(arguments, double);
  }
  va_end(arguments);
  return sum;
}
Large abi_large(Large large, long increment) {
  for (long& word : large.words) word += increment;
  return large;
}
long abi_aligned(Aligned aligned) {
  const volatile auto address = reinterpret_cast<uintptr_t>(&aligned);
  return aligned.value + (address % alignof(Aligned));
}
[[gnu::target("avx")]] __m256d abi_vector(__m256d left, __m256d right) { return left + right; }
_Complex long double abi_complex(long double real, long double imaginary) {
  return {real / 3, imaginary / 7};
}
void abi_throw(int value) { throw value; }
void abi_jump(std::jmp_buf target) { std::longjmp(target, 1); }
int abi_errno() {
  const int previous = errno;
  errno = EDOM;
  return previous;
}
#else
#define FOUR_PAIRS(n) n + 1L, n + 1.5, n + 2L, n + 2.5, n + 3L, n + 3.5, n + 4L, n + 4.5

// `padding_bytes` varies the size and alignment of the caller's frame.
[[gnu::noinline]] void print_sum(size_t padding_bytes) {
  static_cast<volatile char*>(alloca(padding_bytes))[0] = 0;
  std::printf("%f\n",
              abi_sum(20, FOUR_PAIRS(0), FOUR_PAIRS(10), FOUR_PAIRS(20), FOUR_PAIRS(30), FOUR_PAIRS(40)));
  std::printf("%ld\n", abi_aligned({7}));
}

[[gnu::noinline]] void print_large() {
  static Large large;
  for (int i = 0; i < 150; ++i) large.words[i] = i * i;
  static const Large result = abi_large(large, 5);
  for (const long word : result.words) std::printf("%ld ", word);
}

[[gnu::noinline, gnu::target("avx")]] void print_vector() {
  const __m256d sum = abi_vector(__m256d{1, 2, 3, 4}, __m256d{10, 20, 30, 40});
  std::printf("%f %f %f %f\n", sum[0], sum[1], sum[2], sum[3]);
}

void* run_on_small_stack(void*) {
  print_sum(40'000);
  return nullptr;
}

int main() {
  for (const size_t padding_bytes : {1, 16, 32, 48, 1000, 100'000}) print_sum(padding_bytes);
  print_large();
  if (__builtin_cpu_supports("avx")) print_vector();
  const _Complex long double number = abi_complex(1, 2);
  std::printf("%La %La\n", __real__ number, __imag__ number);
  try {
    abi_throw(42);
  } catch (int value) {
    std::printf("caught %d\n", value);
  }
  static std::jmp_buf target;
  if (setjmp(target) == 0) abi_jump(target);
  errno = ERANGE;
  const int previous_errno = abi_errno();
  std::printf("errno %d %d\n", previous_errno, errno);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 * 1024);
  pthread_t thread;
  return pthread_create(&thread, &attributes, run_on_small_stack, nullptr) || pthread_join(thread, nullptr);
}
#endif
// NOLINTEND(modernize-avoid-setjmp-longjmp, modernize-avoid-c-arrays, bugprone-macro-parentheses)
