// One thread waits for the GIL with a mutex held, and the other waits for that mutex with the GIL held.
use pyo3::prelude::*;
use std::sync::Mutex;
use std::time::Duration;

static MODEL: Mutex<u32> = Mutex::new(0);

#[inline(never)]
fn train() {
    let _model = MODEL.lock().unwrap();
    std::thread::sleep(Duration::from_millis(200));
    Python::attach(|_| ()); // blocked
}

fn main() {
    let fixed = std::env::args().any(|argument| argument == "fixed");
    let trainer = Python::attach(|py| {
        let trainer = std::thread::spawn(train);
        std::thread::sleep(Duration::from_millis(100));
        if fixed {
            py.detach(|| drop(MODEL.lock()));
        } else {
            drop(MODEL.lock()); // blocked
        }
        trainer
    });
    trainer.join().unwrap();
}
