use pyo3::{ffi, prelude::*};

#[pyfunction]
fn length(py: Python<'_>, items: &Bound<'_, PyAny>) -> isize {
    let address = items.as_ptr() as usize;
    let get_size = || unsafe { ffi::PyObject_Size(address as *mut ffi::PyObject) };
    if cfg!(feature = "fixed") { get_size() } else { py.detach(get_size) }
}

#[pyfunction]
fn first<'py>(py: Python<'py>, items: &Bound<'py, PyAny>) -> Bound<'py, PyAny> {
    unsafe {
        let item = ffi::PyList_GetItem(items.as_ptr(), 0);
        if cfg!(feature = "fixed") { Bound::from_borrowed_ptr(py, item) } else { Bound::from_owned_ptr(py, item) }
    }
}

#[pymodule]
fn binding(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(length, module)?)?;
    module.add_function(wrap_pyfunction!(first, module)?)
}
