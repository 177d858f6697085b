// Frames that need debug information, a symbol table or a demangler.
#include <cstdlib>

namespace shop {

template <class T>
struct Basket {
  T* items;
  [[gnu::always_inline]] void free_items() const { std::free(items); }
};

[[gnu::noinline]] int exported_neighbor(int value) { return value + 1; }

[[gnu::noinline]] static int check_out(const Basket<int>& basket) {
  basket.free_items();
  return exported_neighbor(-1);
}

}  // namespace shop

int main() {
  int* volatile items = static_cast<int*>(std::malloc(8));
  const shop::Basket<int> basket{items};
  return shop::check_out(basket) + shop::check_out(basket);
}
