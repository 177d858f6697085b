// Up to PyO3 0.21, a clone without the GIL only queues its increment. If the original is dropped before
// the queue is processed, the object is deallocated while the clone still refers to it.
use pyo3::prelude::*;
use pyo3::types::PyModule;

fn main() -> PyResult<()> {
    let fixed = std::env::args().any(|argument| argument == "fixed");
    let copy = Python::with_gil(|py| -> PyResult<Py<PyAny>> {
        let code = "class Reply: pass\ndef make():\n    return Reply()\n";
        let reply = PyModule::from_code_bound(py, code, "work.py", "work")?.call_method0("make")?.unbind();
        let copy = if fixed {
            reply.clone_ref(py)
        } else {
            std::thread::scope(|scope| scope.spawn(|| reply.clone()).join().unwrap())
        };
        drop(reply); // freed
        Ok(copy)
    })?;
    Python::with_gil(|_| drop(copy)); // used
    Ok(())
}
