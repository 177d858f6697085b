// Aborts in the way that the first argument selects. Build it with panic=abort.
fn main() {
    let scenario = std::env::args().nth(1).unwrap();
    if scenario == "panic" {
        panic!("{scenario}");
    }
    let oversized: Vec<u8> = Vec::with_capacity(1 << (40 + scenario.len()));
    println!("{:p}", oversized.as_ptr());
}
