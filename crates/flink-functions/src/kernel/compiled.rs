//! Patterns, paths and other arguments that are costly to interpret and rarely change.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::call::Call;
use crate::kernel::rows::{Answer, Row};

/// How many different values of one argument are remembered.
const REMEMBERED: usize = 64;

type Compile<T> = dyn Fn(&str) -> Answer<T> + Send + Sync;

/// A string argument in compiled form. A literal is compiled once.
pub(crate) struct Compiled<T> {
    position: usize,
    compile: Box<Compile<T>>,
    constant: Option<Answer<Arc<T>>>,
    recent: Mutex<HashMap<String, Answer<Arc<T>>>>,
}

impl<T> Compiled<T> {
    pub fn new(
        call: &Call,
        position: usize,
        compile: impl Fn(&str) -> Answer<T> + Send + Sync + 'static,
    ) -> Compiled<T> {
        let literal = call.args.get(position).and_then(|arg| arg.constant_text());
        Compiled {
            position,
            constant: literal.map(|text| compile(text).map(Arc::new)),
            compile: Box::new(compile),
            recent: Mutex::default(),
        }
    }

    pub fn get(&self, row: Row) -> Answer<Cow<'_, Arc<T>>> {
        if let Some(constant) = &self.constant {
            return constant.as_ref().map(Cow::Borrowed).map_err(Clone::clone);
        }
        let text = row.text(self.position)?;
        let mut recent = self.recent.lock();
        if let Some(known) = recent.get(text) {
            return known.clone().map(Cow::Owned);
        }
        if recent.len() >= REMEMBERED {
            recent.clear();
        }
        let compiled = (self.compile)(text).map(Arc::new);
        recent.insert(text.to_owned(), compiled.clone());
        compiled.map(Cow::Owned)
    }
}
