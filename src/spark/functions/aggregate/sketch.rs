//! `approx_count_distinct`: HyperLogLog++ with Spark's hash and number of registers, so that the
//! estimate is the same number.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, Int64};

use super::fold::Fold;
use crate::diagnostic::Result;
use crate::spark::functions::call::of_group;
use crate::spark::functions::{Call, Function, scalar};
use crate::spark::kernel::{Row, build};
use crate::spark::value::invalid;
use crate::spark::{Typed, case};

pub const FUNCTIONS: &[Function] =
    &[of_group("approx_count_distinct", "value, [deviation DOUBLE]", |mut call, clauses| {
        let index_bits = index_bits(&mut call)?;
        call.args.truncate(1);
        let present = Typed::boolean(call.args[0].expr.clone().is_not_null());
        let hash = scalar("xxhash64", call.args, call.env)?;
        call.args = vec![case(vec![(present, hash)], None, call.env.zone)?];
        clauses.fold_with(call, &index_bits.to_string(), Sketch { index_bits })
    })];

/// How many bits of a hash choose a register, for the relative deviation that a call asks for.
fn index_bits(call: &mut Call) -> Result<u32> {
    call.or_default(1, Typed::literal(0.05));
    let deviation = call.setting(1, |deviation| deviation.double())?;
    if !(0.001..=0.39).contains(&deviation) {
        return Err(invalid(format!("`{}` takes a deviation from 0.001 to 0.39", call.name))
            .help("count(DISTINCT ..) is exact"));
    }
    Ok((2.0 * (1.106 / deviation).log2()).ceil() as u32)
}

/// Its state is empty, or for each register the longest run of zeros that a hash began with, plus one.
struct Sketch {
    index_bits: u32,
}

impl Fold for Sketch {
    type State = Vec<u8>;

    fn ty(&self) -> DataType {
        Int64
    }

    fn add(&self, registers: &mut Vec<u8>, row: Row) {
        let Some(hash) = row.arg(0).present().map(|hash| hash.long() as u64) else { return };
        registers.resize(1 << self.index_bits, 0);
        let register = &mut registers[(hash >> (64 - self.index_bits)) as usize];
        let zeros = (hash << self.index_bits | 1 << (self.index_bits - 1)).leading_zeros();
        *register = (*register).max(zeros as u8 + 1);
    }

    fn merge(&self, registers: &mut Vec<u8>, later: &Vec<u8>) {
        registers.resize(registers.len().max(later.len()), 0);
        registers
            .iter_mut()
            .zip(later)
            .for_each(|(register, later)| *register = (*register).max(*later));
    }

    fn finish(&self, states: &[Vec<u8>]) -> Result<ArrayRef> {
        build(
            &Int64,
            states.iter().map(|registers| Ok((estimate(registers).round() as i64).into())),
        )
    }
}

fn estimate(registers: &[u8]) -> f64 {
    if registers.is_empty() {
        return 0.0;
    }
    let m = registers.len() as f64;
    let unused = registers.iter().filter(|&&register| register == 0).count();
    let by_unused = m * (m / unused as f64).ln();

    let inverse: f64 = registers.iter().map(|&register| 0.5_f64.powi(register.into())).sum();
    let alpha = match registers.len() {
        16 => 0.673,
        32 => 0.697,
        64 => 0.709,
        _ => 0.7213 / (1.0 + 1.079 / m),
    };
    // The bias grows in step with the number of registers, so one calibration serves them all.
    let scale = m / CALIBRATED_REGISTERS;
    let raw = alpha * m * m / inverse;
    match raw {
        _ if unused > 0 && raw <= 2.5 * m => by_unused,
        _ if raw < 5.0 * m => raw - bias(raw / scale) * scale,
        _ => raw,
    }
}

/// The mean error of the six calibration points that are nearest to a raw estimate.
fn bias(raw: f64) -> f64 {
    let distance = |index: usize| (raw - CALIBRATION[index].0).abs();
    let mut low = CALIBRATION.partition_point(|&(point, _)| point < raw).saturating_sub(5);
    while low + 6 < CALIBRATION.len() && distance(low + 6) < distance(low) {
        low += 1;
    }
    let nearest = &CALIBRATION[low..CALIBRATION.len().min(low + 6)];
    nearest.iter().map(|&(point, count)| point - f64::from(count)).sum::<f64>()
        / nearest.len() as f64
}

/// The number of registers for the default deviation.
const CALIBRATED_REGISTERS: f64 = 512.0;

/// The mean raw estimate for each true count, where it is used. The data is from the appendix of "HyperLogLog in
/// Practice" (Heule, Nunkesser and Hall, 2013), as Apache Spark (Apache-2.0) ships it.
#[rustfmt::skip]
const CALIBRATION: &[(f64, u16)] = &[
    (1226.2146, 1190), (1239.6684, 1203), (1251.9946, 1216), (1262.123, 1229), (1275.4338, 1242),
    (1285.7378, 1254), (1296.076, 1267), (1308.9692, 1280), (1320.4964, 1293), (1333.0998, 1306),
    (1343.9864, 1318), (1357.7754, 1331), (1368.3208, 1344), (1380.4838, 1357), (1392.7388, 1370),
    (1406.0758, 1382), (1416.9098, 1395), (1428.9728, 1408), (1440.9228, 1421), (1453.9292, 1434),
    (1462.617, 1446), (1476.05, 1459), (1490.2996, 1472), (1500.6128, 1485), (1513.7392, 1498),
    (1524.5174, 1510), (1536.6322, 1523), (1548.2584, 1536), (1562.3766, 1549), (1572.423, 1561),
    (1587.1232, 1574), (1596.5164, 1587), (1610.5938, 1600), (1622.5972, 1613), (1633.1222, 1625),
    (1647.7674, 1638), (1658.5044, 1651), (1671.57, 1664), (1683.7044, 1677), (1695.4142, 1689),
    (1708.7102, 1702), (1720.6094, 1715), (1732.6522, 1728), (1747.841, 1741), (1756.4072, 1753),
    (1769.9786, 1766), (1782.3276, 1779), (1797.5216, 1792), (1808.3186, 1805), (1819.0694, 1817),
    (1834.354, 1830), (1844.575, 1843), (1856.2808, 1856), (1871.1288, 1869), (1880.7852, 1881),
    (1893.9622, 1894), (1906.3418, 1907), (1920.6548, 1920), (1932.9302, 1933), (1945.8584, 1945),
    (1955.473, 1958), (1968.8248, 1971), (1980.6446, 1984), (1995.9598, 1997), (2008.349, 2009),
    (2019.8556, 2022), (2033.0334, 2035), (2044.0206, 2048), (2059.3956, 2060), (2069.9174, 2073),
    (2082.6084, 2086), (2093.7036, 2099), (2106.6108, 2112), (2118.9124, 2124), (2132.301, 2137),
    (2144.7628, 2150), (2159.8422, 2163), (2171.0212, 2176), (2183.101, 2188), (2193.5112, 2201),
    (2208.052, 2214), (2221.3194, 2227), (2233.3282, 2240), (2247.295, 2252), (2257.7222, 2265),
    (2273.342, 2278), (2286.5638, 2291), (2299.6786, 2304), (2310.8114, 2316), (2322.3312, 2329),
    (2335.516, 2342), (2349.874, 2355), (2363.5968, 2368), (2373.865, 2380), (2387.1918, 2393),
    (2401.8328, 2406), (2414.8496, 2419), (2424.544, 2432), (2436.7592, 2444), (2447.1682, 2457),
    (2464.1958, 2470), (2474.3438, 2483), (2489.0006, 2496), (2497.4526, 2508), (2513.6586, 2521),
    (2527.19, 2534), (2540.7028, 2547), (2553.768, 2560),
];
