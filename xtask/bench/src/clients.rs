//! Whole runs of real programs. Each must also give its bare results, with no alarm but its known faults.

use crate::table::{Table, Target, interleaved, least};
use offtrace_tests::sycl::OneApi;
use offtrace_tests::{Run, root, tool};
use std::time::Instant;

/// The layers, how many runs there are of them, and their target.
type Variant = (&'static str, usize, Target);

const DEFAULT: Variant = ("trace,validate", 11, Target::AtMost(1.05));
const MEMORY: Variant = ("validate,memory", 2, Target::AtMost(2.0));
const DEEP: Variant = ("deep", 2, Target::None);
const PYTEST: [&str; 6] = ["-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"];

struct Client {
    name: &'static str,
    run: Run,
    /// What must be the same with and without the layers.
    results: fn(&str) -> String,
    /// How many real faults the program has. Most are tests that copy memory which nothing wrote.
    faults: usize,
    /// How many real races its kernels have, which only `deep` finds.
    races: usize,
    variants: &'static [Variant],
}

fn clients() -> [Client; 8] {
    let pytest = |python: Run| python.args(PYTEST);
    let counts =
        |output: &str| output.lines().last().and_then(|line| line.split(" in ").next()).unwrap_or("").into();
    let application = |script: &str| {
        let python = Run::new(tool("applications/bin/python")).env("PYOPENCL_CTX", "0");
        python.arg("-B").arg(root().join("tests/applications").join(script))
    };
    let pyopencl =
        pytest(Run::new(tool("py/bin/python"))).arg(tool("pyopencl-2026.1.5/test/test_wrapper.py"));
    let dpctl = pytest(OneApi::V2026.run(tool("dpctl/bin/python"))).args(["--pyargs", "dpctl", "-k"]);
    // The hash is the MD5 of "zzzzzz", a late one among six small letters.
    let hashcat = Run::new("hashcat").args([
        "-m",
        "0",
        "-a",
        "3",
        "-D",
        "1",
        "--force",
        "--quiet",
        "--potfile-disable",
    ]);
    let hashcat = hashcat.args([
        "--restore-disable",
        "--logfile-disable",
        "453e41d218e071ccfb2d1c99ce23906a",
        "?l?l?l?l?l?l",
    ]);
    let all = &[DEFAULT, MEMORY, DEEP];
    [
        Client {
            name: "pyopencl's tests",
            run: pyopencl.env("PYOPENCL_TEST", "portable"),
            results: counts,
            faults: 8,
            races: 0,
            variants: &[MEMORY, DEEP],
        },
        Client {
            name: "dpctl's tests",
            run: dpctl.arg("not cython_api and not context_multi_device"),
            results: counts,
            faults: 6,
            // One test launches a kernel of one dimension over two and three.
            races: 14,
            variants: &[MEMORY, DEEP],
        },
        Client {
            name: "CLBlast's test of xgemv",
            run: Run::new("clblast_test_xgemv"),
            results: |output| output.lines().filter(|line| line.contains("test(s)")).collect(),
            faults: 0,
            races: 0,
            variants: &[MEMORY, DEEP],
        },
        Client {
            name: "OpenMM",
            run: application("water.py"),
            results: str::to_owned,
            faults: 0,
            races: 0,
            variants: all,
        },
        Client {
            name: "OpenMM with 500 steps",
            run: application("water.py").arg("500"),
            // The steps' rounding differs from run to run.
            results: |output| output.lines().take(1).collect(),
            faults: 0,
            races: 0,
            variants: &[DEFAULT],
        },
        Client {
            name: "pyFAI",
            run: application("rings.py"),
            results: str::to_owned,
            faults: 0,
            races: 0,
            variants: all,
        },
        Client {
            name: "tinygrad",
            run: application("layers.py").env("DEV", "CL").env("TRAINING", "1"),
            results: str::to_owned,
            faults: 0,
            races: 0,
            variants: &[DEFAULT],
        },
        Client {
            name: "hashcat",
            run: hashcat,
            results: str::to_owned,
            faults: 0,
            races: 0,
            variants: &[DEFAULT],
        },
    ]
}

pub fn measure(table: &mut Table) {
    for Client { name, run, results, faults, races, variants } in clients() {
        // This run also fills the driver's cache of kernels.
        let expected = results(&run.bare().assert_success().stdout);
        for &(layers, rounds, target) in variants {
            let seconds = interleaved(&[false, true], rounds, |&is_watched| {
                let started = Instant::now();
                let finished =
                    if is_watched { run.clone().option("--layers", layers).watched() } else { run.bare() };
                let seconds = started.elapsed().as_secs_f64();
                assert_eq!(results(&finished.assert_success().stdout), expected, "{finished}");
                assert!(
                    !is_watched
                        || finished.alarms().len() == faults + if layers == DEEP.0 { races } else { 0 },
                    "{finished}"
                );
                seconds
            });
            let [bare, watched] = [0, 1].map(|variant| least(&seconds[variant]));
            table.row(&format!("{name}, {bare:.1} s bare: `{layers}`"), watched / bare, "× bare", target);
        }
    }
}
