//! The manual tells the truth: its commands run, its links lead somewhere, its references are current.

use offtrace_core::Rule;
use offtrace_tests::run::command;
use offtrace_tests::{Program, Run, offtrace, root};
use std::path::PathBuf;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.chain(["README.md", "ARCHITECTURE.md"].map(|name| root().join(name)));
    let pages = paths.filter(|path| path.extension().is_some_and(|end| end == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// The text of each block that is fenced with this label.
fn blocks<'a>(page: &'a str, label: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(label)?.strip_prefix('\n'))
}

/// Blocks fenced as `sh` run in order, page by page, in a folder that has an OpenCL program called `app`.
/// Those that need something else, such as a GPU, are fenced as `shell`.
#[test]
fn the_commands_that_the_docs_show_run() {
    let app = Program::opencl("samples/opencl/race.c").build();
    let path = format!("{}:{}", offtrace().parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut ran = 0;
    for (page, text) in pages() {
        let script: String = blocks(&text, "sh").collect();
        ran += script.lines().count();
        let prepared = format!("cp \"$1\" app; ln -s \"$2/samples\" \"$2/layer\" .\n{script}");
        let run = Run::new("bash").args(["-exc", &prepared]).arg(page).arg(&app).arg(root());
        let as_root = run.env("OMPI_ALLOW_RUN_AS_ROOT", "1").env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
        as_root
            .env("OMPI_MCA_rmaps_base_oversubscribe", "1")
            .env("BROWSER", "true")
            .env("PATH", &path)
            .bare()
            .assert_success();
    }
    assert!(ran > 10, "only {ran} commands were found");
}

#[test]
fn every_link_within_the_manual_leads_to_a_file() {
    for (page, text) in pages() {
        let prose: String = text.split("```").step_by(2).collect();
        for link in prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(
                link.contains("://") || page.parent().unwrap().join(link).exists(),
                "{}: {link}",
                page.display()
            );
        }
    }
}

#[test]
fn the_reference_of_settings_is_current() {
    let page = std::fs::read_to_string(root().join("docs/settings.md")).unwrap();
    let table = command(["settings"]).assert_success().stdout.clone();
    assert!(
        table.contains("OFFTRACE_LAYERS") && page.contains(&table),
        "paste the output of `offtrace settings` into docs/settings.md"
    );
}

#[test]
fn explain_lists_the_rules_and_suggests_one() {
    assert_eq!(command(["explain"]).stdout.lines().count(), Rule::ALL.len());
    assert!(command(["explain", "leak"]).assert_success().stdout.contains("clReleaseEvent(event);"));
    let misspelt = command(["explain", "laek"]);
    assert_eq!(
        (misspelt.status.code(), misspelt.messages()),
        (Some(2), vec!["no rule is called `laek`; did you mean leak?"])
    );
}

#[test]
fn completions_and_the_man_page_know_the_options() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(offtrace run --max); COMP_CWORD=2; _offtrace offtrace --max run; echo "${COMPREPLY[@]}""#;
    assert_eq!(Run::new("bash").args(["-c", script]).arg(offtrace()).bare().stdout, "--max-size\n");
    let page = command(["man"]).stdout;
    assert!(page.contains(".SH \"OFFTRACE SWEEP\"") && page.contains("max\\-size"), "{page}");
}
