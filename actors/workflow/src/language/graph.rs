//! The order of steps.

use std::collections::VecDeque;

use super::Step;

/// Fills in each step's dependents, and returns the steps in an order that they can run in, or
/// else the steps of one cycle.
pub(super) fn link(steps: &mut [Step]) -> Result<Vec<usize>, Vec<usize>> {
    for step in 0..steps.len() {
        for dependency in steps[step].depends_on.clone() {
            steps[dependency].dependents.push(step);
        }
    }
    let mut waiting: Vec<usize> = steps.iter().map(|step| step.depends_on.len()).collect();
    let mut ready: VecDeque<usize> = (0..steps.len()).filter(|step| waiting[*step] == 0).collect();
    let mut order = Vec::new();
    while let Some(step) = ready.pop_front() {
        order.push(step);
        for dependent in &steps[step].dependents {
            waiting[*dependent] -= 1;
            ready.extend((waiting[*dependent] == 0).then_some(dependent));
        }
    }
    // Every step that is stuck waits for another that is, so following them comes round.
    let mut next = waiting.iter().position(|count| *count > 0);
    let mut path = Vec::new();
    while let Some(step) = next {
        if let Some(start) = path.iter().position(|seen| *seen == step) {
            return Err(path.split_off(start));
        }
        path.push(step);
        next = steps[step].depends_on.iter().copied().find(|dependency| waiting[*dependency] > 0);
    }
    Ok(order)
}

/// For each step, the steps that have always finished before it starts.
pub(super) struct Ancestry(Vec<Vec<u64>>);

impl Ancestry {
    pub fn of(steps: &[Step], order: &[usize]) -> Self {
        let mut sets = vec![Vec::new(); steps.len()];
        for step in order {
            let mut set = vec![0; steps.len().div_ceil(64)];
            for dependency in &steps[*step].depends_on {
                set.iter_mut().zip(&sets[*dependency]).for_each(|(own, inherited)| *own |= inherited);
                set[dependency / 64] |= 1 << (dependency % 64);
            }
            sets[*step] = set;
        }
        Self(sets)
    }

    pub fn precedes(&self, earlier: usize, step: usize) -> bool {
        self.0[step][earlier / 64] >> (earlier % 64) & 1 == 1
    }
}
