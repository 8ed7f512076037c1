//! User objects, whose destructors run when no graph and no launch of one refers to them.

use std::sync::{Arc, Mutex};

use crate::state::{Handle, driver};

type Destructor = extern "C" fn(usize);

/// Each `Arc` of it is one of the object's references.
pub struct UserObject(Destructor, usize);

static DUE: Mutex<Vec<(Destructor, usize)>> = Mutex::new(Vec::new());

impl Drop for UserObject {
    fn drop(&mut self) {
        DUE.lock().unwrap().push((self.0, self.1));
    }
}

/// Runs the destructors that are due, on a thread that may not call the driver. The caller does not
/// hold the driver's lock.
pub fn run_destructors() {
    let due = std::mem::take(&mut *DUE.lock().unwrap());
    if !due.is_empty() {
        let thread = std::thread::spawn(|| {
            driver().thread().in_callback = true;
            due.into_iter().for_each(|(destroy, value)| destroy(value));
        });
        thread.join().unwrap();
    }
}

fn take(references: &mut Vec<Arc<UserObject>>, count: u32) -> Vec<Arc<UserObject>> {
    let left = references.len().checked_sub(count as usize);
    references.split_off(left.expect("a user object is released twice"))
}

in_context!(
    fn cuUserObjectCreate(
        driver: _,
        device: _,
        object: &mut Handle,
        value: usize,
        destroy: Destructor,
        count: u32,
        flags: u32,
    ) {
        assert!(count > 0 && flags == 1, "a user object with no reference, or the wrong flags");
        let reference = Arc::new(UserObject(destroy, value));
        *object = driver.user_objects.add(device, vec![reference; count as usize]);
    }

    fn cuUserObjectRelease(driver: _, device: _, object: Handle, count: u32) {
        take(driver.user_objects.get(device, object), count);
    }

    fn cuGraphRetainUserObject(
        driver: _,
        device: _,
        graph: Handle,
        object: Handle,
        count: u32,
        flags: u32,
    ) {
        const MOVE: u32 = 1;
        let own = driver.user_objects.get(device, object);
        let references = if flags == MOVE { take(own, count) } else { vec![own[0].clone()] };
        driver.graphs.get(device, graph).objects.extend(references);
    }
);
