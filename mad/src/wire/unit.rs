//! Fields that hold a measurement, such as a temperature in 256ths of a degree.

use super::Value;

/// What the number in a field of 16 bits measures.
#[derive(Debug, PartialEq, Eq)]
pub struct Unit {
    /// What follows a value in text.
    pub(crate) symbol: &'static str,
    /// The field's steps in one unit.
    pub(crate) steps: u16,
    /// The decimal places that are shown.
    pub(crate) decimals: u8,
    pub(crate) is_signed: bool,
}

impl Unit {
    pub(crate) const MILLIWATTS: Self = Self::unsigned("mW", 10_000, 4);

    pub(crate) const fn unsigned(symbol: &'static str, steps: u16, decimals: u8) -> Self {
        Self { symbol, steps, decimals, is_signed: false }
    }

    /// What a field's bits stand for.
    pub(crate) fn amount(&self, bits: u16) -> f64 {
        let steps = if self.is_signed { f64::from(bits as i16) } else { f64::from(bits) };
        steps / f64::from(self.steps)
    }

    pub(crate) fn value(&self, bits: u16) -> Value {
        let digits = self.amount(bits) * 10f64.powi(self.decimals.into());
        Value::Measure(digits.round() as i64, self.decimals, self.symbol)
    }

    /// The bits nearest to an amount, which may be followed by the symbol. A power may be in dBm.
    pub(crate) fn parse(&self, text: &str) -> Option<u16> {
        let number = |text: &str| text.trim().parse::<f64>().ok();
        let amount = match text.strip_suffix("dBm") {
            Some(level) if *self == Self::MILLIWATTS => 10f64.powf(number(level)? / 10.0),
            _ => number(text.strip_suffix(self.symbol).unwrap_or(text))?,
        };
        let [least, most] = self.limits();
        let bits = (amount * f64::from(self.steps)).round() as i32 as u16;
        (least..=most).contains(&amount).then_some(bits)
    }

    /// What [`Unit::parse`] takes.
    pub(crate) fn choices(&self) -> String {
        let [least, most] = self.limits();
        let or_level = if *self == Self::MILLIWATTS { ", or a level such as -3dBm" } else { "" };
        let scale = 10f64.powi(self.decimals.into());
        format!("{least} to {} {}{or_level}", (most * scale + 1e-6).floor() / scale, self.symbol)
    }

    fn limits(&self) -> [f64; 2] {
        if self.is_signed { [0x8000, 0x7fff] } else { [0, 0xffff] }.map(|bits| self.amount(bits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CELSIUS: Unit = Unit { symbol: "C", steps: 256, decimals: 2, is_signed: true };

    #[test]
    fn an_amount_is_shown_as_it_was_typed() {
        for text in ["71.3 C", "-5.5 C", "40 C"] {
            assert_eq!(CELSIUS.value(CELSIUS.parse(text).unwrap()).to_string(), text);
        }
    }

    #[test]
    fn a_negative_amount_is_in_twos_complement() {
        assert_eq!(CELSIUS.parse("-1"), Some(0xff00));
    }

    #[test]
    fn an_amount_that_the_field_cannot_hold_is_refused() {
        assert_eq!(
            ["128", "-129", "NaN", "inf", "3dBm"].map(|text| CELSIUS.parse(text)),
            [None; 5]
        );
        assert_eq!(CELSIUS.choices(), "-128 to 127.99 C");
    }

    #[test]
    fn a_power_may_be_given_in_dbm() {
        let powers = ["0.1", "-10dBm"].map(|text| Unit::MILLIWATTS.parse(text));
        assert_eq!(powers, [Some(1000); 2]);
    }
}
