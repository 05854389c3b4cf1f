//! The man pages and completions, in the programs that read them.

use offscope_tests::case::{Case, succeeded};
use std::fs;

#[test]
fn each_command_has_a_man_page_with_its_options() {
    let case = Case::default().with("MANWIDTH", "200").with("LC_ALL", "C");
    succeeded(&mut case.offscope(&["manual", "man/man1"]));
    let page = |name: &str| {
        let output = succeeded(&mut case.command(&["man", "--warnings", "-M", "man", name]));
        assert_eq!(output.stderr, "", "{name}");
        output.stdout
    };
    let first = page("offscope");
    assert!(first.contains("offscope run -- ./app") && !first.contains("probe"), "{first}");
    for command in ["run", "report", "diff", "export", "view", "inspect", "doctor"] {
        assert!(first.contains(&format!("offscope-{command}(1)")), "{first}");
        let (page, help) =
            (page(&format!("offscope-{command}")), succeeded(&mut case.offscope(&[command, "-h"])).stdout);
        for option in help.split([' ', '\n', '[', ',']).filter(|word| word.starts_with("--")) {
            assert!(page.contains(option), "{command} {option}:\n{page}");
        }
    }
}

#[test]
fn shells_complete_commands_and_options() {
    let case = Case::default();
    for shell in ["bash", "fish", "zsh"] {
        let script = succeeded(&mut case.offscope(&["completions", shell])).stdout;
        assert!(script.contains("no-contents") && !script.contains("probe"));
        fs::write(case.path(shell), script).unwrap();
    }
    let bash = "source ./bash; COMP_WORDS=(offscope run --ato); COMP_CWORD=2; _offscope offscope --ato run; echo $COMPREPLY";
    assert_eq!(succeeded(&mut case.command(&["bash", "-c", bash])).stdout, "--atomics\n");
    let fish = succeeded(&mut case.command(&[
        "fish",
        "--no-config",
        "-c",
        "source ./fish; complete -C 'offscope ex'",
    ]));
    assert!(fish.stdout.starts_with("export\t"), "{fish:?}");
    succeeded(&mut case.command(&["zsh", "-n", "zsh"]));
}
