// With `--cfg arena`, the global allocator takes blocks from a static array.
#[cfg(arena)]
mod arena {
    use std::alloc::{GlobalAlloc, Layout};
    use std::sync::atomic::{AtomicUsize, Ordering};

    static mut MEMORY: [u128; 1 << 16] = [0; 1 << 16];
    struct Arena(AtomicUsize);

    unsafe impl GlobalAlloc for Arena {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let index = self.0.fetch_add(layout.size().div_ceil(16), Ordering::Relaxed);
            unsafe { (&raw mut MEMORY).cast::<u128>().add(index).cast() }
        }
        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }

    #[global_allocator]
    static ARENA: Arena = Arena(AtomicUsize::new(0));
}

#[unsafe(no_mangle)]
pub extern "C" fn run_library(_: i32) -> i64 {
    std::hint::black_box(vec![1; 7]).iter().sum()
}
