//! What the server keeps for clients between their calls, apart for each token.
//!
//! An item goes when it has been idle for too long, or is the idlest of a token that has too much.
//! One that a call holds is not idle.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Of one token's items on one shelf.
const BYTES: usize = 256 << 20;

pub(super) struct Shelf<T> {
    by_token: Mutex<HashMap<usize, HashMap<String, Item<T>>>>,
    capacity: usize,
}

struct Item<T> {
    value: Arc<T>,
    bytes: usize,
    used: Instant,
}

impl<T> Item<T> {
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.value) > 1
    }
}

impl<T> Shelf<T> {
    pub(super) fn new(capacity: usize) -> Self {
        let by_token = Mutex::default();
        Self { by_token, capacity }
    }

    pub(super) fn put(&self, token: usize, id: &str, bytes: usize, value: T) -> Arc<T> {
        let (value, used) = (Arc::new(value), Instant::now());
        let item = Item {
            value: value.clone(),
            bytes,
            used,
        };
        let mut by_token = self.by_token.lock();
        let items = by_token.entry(token).or_default();
        items.insert(id.into(), item);
        while (items.len() > self.capacity
            || items.values().map(|it| it.bytes).sum::<usize>() > BYTES)
            && let Some(id) = idlest(items)
        {
            items.remove(&id);
        }
        value
    }

    pub(super) fn get(&self, token: usize, id: &str) -> Option<Arc<T>> {
        let mut by_token = self.by_token.lock();
        let item = by_token.get_mut(&token)?.get_mut(id)?;
        item.used = Instant::now();
        Some(item.value.clone())
    }

    pub(super) fn remove(&self, token: usize, id: &str) -> Option<Arc<T>> {
        let item = self.by_token.lock().get_mut(&token)?.remove(id)?;
        Some(item.value)
    }

    pub(super) fn retain(&self, token: usize, keep: impl Fn(&T) -> bool) {
        if let Some(items) = self.by_token.lock().get_mut(&token) {
            items.retain(|_, item| keep(&item.value));
        }
    }

    pub(super) fn sweep(&self, idle: Duration) {
        for items in self.by_token.lock().values_mut() {
            items.retain(|_, item| {
                if item.is_held() {
                    item.used = Instant::now();
                }
                item.used.elapsed() < idle
            });
        }
    }
}

fn idlest<T>(items: &HashMap<String, Item<T>>) -> Option<String> {
    let idle = items.iter().filter(|(_, item)| !item.is_held());
    idle.min_by_key(|(_, item)| item.used)
        .map(|(id, _)| id.clone())
}
