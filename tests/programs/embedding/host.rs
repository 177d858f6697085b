// Embeds Python, and reads an object after dropping the only reference to it.
use std::ffi::{c_char, c_void};

type Object = *mut c_void;

unsafe extern "C" {
    fn Py_Initialize();
    fn PyImport_ImportModule(name: *const c_char) -> Object;
    fn PyObject_CallMethod(object: Object, name: *const c_char, format: *const c_char, ...) -> Object;
    fn PyBytes_AsString(bytes: Object) -> *const c_char;
    fn Py_DecRef(object: Object);
}

struct StrongRef(Object);

impl Drop for StrongRef {
    fn drop(&mut self) {
        unsafe { Py_DecRef(self.0) } // freed
    }
}

#[inline(never)]
unsafe fn handle_request(module: Object) -> c_char {
    unsafe {
        let reply = StrongRef(PyObject_CallMethod(module, c"make_reply".as_ptr(), std::ptr::null()));
        let bytes = PyBytes_AsString(reply.0);
        drop(reply);
        bytes.add(7).read_volatile() // used
    }
}

fn main() {
    unsafe {
        Py_Initialize();
        println!("{}", handle_request(PyImport_ImportModule(c"factory".as_ptr())));
    }
}
