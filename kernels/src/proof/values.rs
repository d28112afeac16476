//! What is known of each term's value in one launch: an interval, and perhaps a linear function of the ids.

use super::{Facts, Form, Guard, Term};

/// A guard may compare a term with a later one, whose interval is known only in the next round.
const ROUNDS: usize = 3;

/// A linear function of three local ids and three group ids. A launch whose groups the driver chooses counts as one group.
#[derive(Clone, Copy, Default)]
pub struct Linear {
    pub constant: i128,
    pub strides: [i128; 6],
}

#[derive(Clone, Copy)]
pub struct Value {
    pub low: i128,
    pub high: i128,
    pub linear: Option<Linear>,
}

/// How many values each id of a [`Linear`] has.
pub fn counts(facts: &Facts) -> [i128; 6] {
    let local = facts.local.unwrap_or(facts.global).map(|size| size.max(1));
    std::array::from_fn(|id| {
        if id < 3 { local[id] } else { facts.global[id - 3].div_ceil(local[id - 3]) }.into()
    })
}

/// The value of each term wherever `guards` hold. `None` if the proof is damaged.
pub fn of(terms: &[Term], guards: &[Guard], facts: &Facts) -> Option<Vec<Value>> {
    let mut values: Vec<Value> = terms.iter().map(|term| Value::any(term.bits)).collect();
    for _ in 0..if guards.is_empty() { 1 } else { ROUNDS } {
        for (index, term) in terms.iter().enumerate() {
            let mut value = compute(term, &values, facts)
                .filter(|own| own.fits(term.bits))
                .unwrap_or(Value::any(term.bits));
            for guard in guards.iter().filter(|guard| guard.lesser == index || guard.greater == index) {
                let (lesser, greater, gap) =
                    (values.get(guard.lesser)?, values.get(guard.greater)?, i128::from(guard.gap));
                if guard.lesser == index && (guard.is_signed || greater.low >= 0) {
                    value.high = value.high.min(greater.high - gap);
                    value.low = if guard.is_signed { value.low } else { value.low.max(0) };
                } else if guard.greater == index && (guard.is_signed || value.low >= 0) {
                    value.low = value.low.max(lesser.low + gap);
                }
            }
            values[index] = value;
            if value.is_empty() {
                return Some(values);
            }
        }
    }
    Some(values)
}

/// The value that a term would have if it didn't wrap around.
fn compute(term: &Term, values: &[Value], facts: &Facts) -> Option<Value> {
    let get = |index: usize| values.get(index).copied();
    let natural = |index: usize| get(index).filter(|own| own.low >= 0);
    let id = |id: usize| {
        let strides = std::array::from_fn(|own| i128::from(own == id));
        Value { low: 0, high: counts(facts)[id] - 1, linear: Some(Linear { constant: 0, strides }) }
    };
    Some(match term.form {
        Form::Constant(number) => Value::exactly(number.into()),
        Form::Parameter(index) => {
            let unused = 64 - term.bits.clamp(1, 64);
            Value::exactly((((*facts.values.get(index)? as i64) << unused) >> unused).into())
        }
        Form::GlobalId(axis @ ..3) => {
            let first = i128::from(facts.offset[axis]);
            let group = id(3 + axis).times(Value::exactly(counts(facts)[axis]))?;
            let sum = group.plus(id(axis))?.plus(Value::exactly(first))?;
            Value { high: first + i128::from(facts.global[axis]) - 1, ..sum }
        }
        Form::LocalId(axis @ ..3) if facts.local.is_some() => id(axis),
        Form::GroupId(axis @ ..3) if facts.local.is_some() => id(3 + axis),
        Form::GlobalSize(axis @ ..3) => Value::exactly(facts.global[axis].into()),
        // The last group is smaller if the groups don't divide the launch.
        Form::LocalSize(axis @ ..3) => Value::exactly(
            Some(facts.local?[axis]).filter(|&size| facts.global[axis].is_multiple_of(size))?.into(),
        ),
        Form::Signed(index) => get(index)?,
        Form::Unsigned(index) => natural(index)?,
        Form::Sum(left, right) => get(left)?.plus(get(right)?)?,
        Form::Difference(left, right) => get(left)?.plus(get(right)?.times(Value::exactly(-1))?)?,
        Form::Product(left, right) => get(left)?.times(get(right)?)?,
        Form::Quotient(left, right) => {
            let (left, right) = (natural(left)?, natural(right)?);
            Value::between(left.low.checked_div(right.high)?, left.high.checked_div(right.low)?)
        }
        Form::Remainder(left, right) => {
            Value::between(0, natural(left)?.high.min(natural(right).filter(|own| own.low > 0)?.high - 1))
        }
        Form::Least(left, right) => {
            let (left, right) = (natural(left)?, natural(right)?);
            Value::between(left.low.min(right.low), left.high.min(right.high))
        }
        Form::Greatest(left, right) => {
            let (left, right) = (natural(left)?, natural(right)?);
            Value::between(left.low.max(right.low), left.high.max(right.high))
        }
        Form::And(left, right) => {
            Value::between(0, [left, right].into_iter().filter_map(natural).map(|own| own.high).min()?)
        }
        Form::Counter { first, step, .. } => match (get(first)?, get(step)?, Value::any(term.bits)) {
            (first, step, any) if step.low >= 0 => Value::between(first.low, any.high),
            (first, step, any) if step.high <= 0 => Value::between(any.low, first.high),
            _ => return None,
        },
        _ => return None,
    })
}

impl Value {
    fn any(bits: u32) -> Value {
        let half = 1i128 << (bits.clamp(1, 64) - 1);
        Value::between(-half, half - 1)
    }

    fn between(low: i128, high: i128) -> Value {
        Value { low, high, linear: (low == high).then_some(Linear { constant: low, strides: [0; 6] }) }
    }

    fn exactly(number: i128) -> Value {
        Value::between(number, number)
    }

    pub fn is_empty(&self) -> bool {
        self.low > self.high
    }

    fn fits(&self, bits: u32) -> bool {
        let any = Value::any(bits);
        any.low <= self.low && self.high <= any.high
    }

    fn plus(self, other: Value) -> Option<Value> {
        let linear = self.linear.zip(other.linear).and_then(|(one, other)| one.plus_times(other, 1));
        Some(Value {
            low: self.low.checked_add(other.low)?,
            high: self.high.checked_add(other.high)?,
            linear,
        })
    }

    fn times(self, other: Value) -> Option<Value> {
        let [low, high] =
            [self.low, self.high].map(|own| [other.low, other.high].map(|other| own.checked_mul(other)));
        let corners = [low[0]?, low[1]?, high[0]?, high[1]?];
        let scaled = |one: Value, factor: Value| {
            Linear::default().plus_times(one.linear?, Some(factor.low).filter(|&low| low == factor.high)?)
        };
        let linear = scaled(self, other).or_else(|| scaled(other, self));
        Some(Value { low: corners.into_iter().min()?, high: corners.into_iter().max()?, linear })
    }
}

impl Linear {
    /// `self + other * factor`. `None` if a number would take more than 64 bits.
    fn plus_times(mut self, other: Linear, factor: i128) -> Option<Linear> {
        let pairs = self.strides.iter_mut().zip(other.strides).chain([(&mut self.constant, other.constant)]);
        for (own, other) in pairs {
            *own = i64::try_from(other.checked_mul(factor)?.checked_add(*own)?).ok()?.into();
        }
        Some(self)
    }
}
