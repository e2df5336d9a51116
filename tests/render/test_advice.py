from support.session_logs import edit, reply, user, write_log

RULE = (
    '[[rule]]\nid = "tests"\nkind = "require_command"\ncommands = ["pytest"]\n'
    'file = "CLAUDE.md"\ntext = "Always run pytest"\n'
)


def test_a_step_that_was_left_out_is_offered_a_check_at_the_end_which_installs(tree):
    tree.write({"CLAUDE.md": "Always run pytest\n", "heeded.toml": RULE})
    write_log(tree, user("Fix it"), edit("src/a.py"), reply())
    said = " ".join(tree.run("audit").stdout.split())
    assert "What to try" in said and "heeded rules enforce --at-end --id tests" in said
    assert tree.run("rules", "enforce", "--at-end", "--id", "tests", "--yes").stdout.count("Written.") == 1
