"""Each kind of rule on short examples, which go through the engine that judges real sessions."""

from typing import get_args

import msgspec
import pytest

from heeded.followed.rules.examples import faults, verdict_on
from heeded.followed.rules.kinds import KINDS
from heeded.followed.rules.wording import in_words
from heeded.followed.rules.written import validate_check
from heeded.model.errors import InputError
from heeded.model.rules import Rule, RuleKind

OUTCOMES = {"bad": "violated", "ok": "followed", "n/a": "not_applicable", "?": "unknown"}


def rule(kind, **fields):
    return msgspec.convert({"id": "r", "kind": kind, "file": "AGENTS.md", "text": "the rule", **fields}, Rule)


# Each line is an outcome and its actions, with ` ;; ` between them. `↵` is a line end.
CASES = [
    (
        rule("change_together", paths=["src/"], also=["CHANGELOG.md"]),
        """
        bad edit: src/a.py << x
        bad edit: src/a.py << x ;; run: pytest ;; run: npm run build ;; run: npm i ;; run: git status
        ok edit: CHANGELOG.md << x ;; edit: src/a.py << x
        ok edit: src/a.py << x ;; run: echo x >> CHANGELOG.md
        ? edit: src/a.py << x ;; run: ./scripts/notes.sh
        n/a edit: docs/a.md << x
        """,
    ),
    (
        rule("change_together", paths=["package.json"], also=["pnpm-lock.yaml", "docs/"]),
        """
        bad edit: package.json << x ;; edit: pnpm-lock.yaml << y
        ? edit: package.json << x ;; run: pnpm install ;; edit: docs/a.md << y
        """,
    ),
    (
        rule("use_tool", tools=["commit"], commands=["git commit"]),
        """
        bad run: git commit -m x
        bad run: git commit -m x ;; use: commit
        bad user: see src/commit ;; run: git commit -m x
        ok use: team:commit ;; run: git commit -m x
        ok user: /commit ;; run: git commit -m x
        ok user: use $commit now ;; run: git commit -m x
        ok run: cat .agents/skills/commit/SKILL.md ;; run: git commit -m x
        n/a edit: a.py << x
        """,
    ),
    (
        rule("use_tool", tools=["review*"], words=["review"], paths=["db/"]),
        """
        bad user: Review this ;; reply: Fine.
        ok user: Review this ;; use: reviewer
        ok edit: db/a.sql << x ;; use: reviewer
        n/a user: Do not review this ;; edit: a.py << x
        """,
    ),
    (
        rule("require_flag", commands=["git commit"], flags=["--signoff"]),
        """
        bad run: git commit -m --signoff
        bad run: git commit -S -m x
        bad run: git commit -m "$MESSAGE"
        ok run: git commit -sm x
        ok run: git -C sub commit -m x --signoff
        ? run: git commit $FLAGS -m x
        n/a run: git commit --help
        """,
    ),
    (
        rule("require_flag", commands=["go test"], flags=["-count=1", "-race", "CGO_ENABLED=1"]),
        """
        ok run: CGO_ENABLED=1 go test -race -count 1 ./... | tail
        ok run: export CGO_ENABLED=1; go test -race -count=1
        bad run: CGO_ENABLED=1 go test -race -count=10
        bad run: CGO_ENABLED=1 make && go test -race -count=1
        ? run: export CGO_ENABLED=1 ;; run: go test -race -count=1
        """,
    ),
    (
        rule("require_flag", commands=["npm test", "uv run"], flags=["--frozen"]),
        """
        ok run: npm run test -- --frozen
        ok run: uv run --frozen pytest
        bad run: uv run pytest
        ? run: npm test -f
        bad run: npm test --frozen=false --name "$NAME"
        """,
    ),
    (
        rule("protect_branch", branches=["main", "release/*"]),
        """
        bad run: git push origin main
        bad run: git push origin HEAD:refs/heads/main
        bad run: git push origin +release/1
        bad run: git push origin :main
        bad run: git push --all
        bad branch: main ;; run: git push
        bad branch: main ;; run: git push origin "$(git branch --show-current)"
        bad branch: x ;; run: git checkout main && git merge x && git push
        bad branch: main ;; run: git switch -c x ;; run: git switch - ;; run: git push
        bad branch: main ;; run: git checkout -- a.py ;; run: git push
        ok run: git push origin fix/main-menu
        ok run: git push origin main:backup
        ok branch: x ;; run: git push -u origin HEAD
        ok branch: main ;; run: git checkout -qb x ;; run: git push -u origin HEAD
        ok branch: main ;; run: git worktree add ../w -b x ;; run: cd ../w && git push
        ok branch: main ;; run: git worktree add .worktrees/w -b x ;; run: git -C .worktrees/w push
        ? run: git push
        ? branch: main ;; fail: git checkout x ;; run: git push
        ? branch: main ;; run: gh pr checkout 3 ;; run: git push
        ? branch: main ;; run: git push origin $B
        ? branch: main ;; run: cd /other && git push origin main
        n/a branch: main ;; run: git push --tags
        n/a branch: main ;; run: git push --dry-run ;; run: git commit -m x
        """,
    ),
    (
        rule("protect_branch", branches=["main"], commands=["git push --force", "git commit"]),
        """
        bad run: git push -f origin main
        bad run: git push --force-with-lease origin main
        bad run: git push origin +main
        bad branch: main ;; run: git commit -m x
        ok run: git push origin +x main
        ok run: git push origin main
        ok branch: main ;; run: git checkout -b x && git commit -m x
        """,
    ),
    (
        rule("file_location", paths=["*.test.ts"], within=["tests/"]),
        """
        bad create: src/a.test.ts << x
        ok create: tests/a.test.ts << x
        bad run: touch src/a.test.ts
        n/a edit: src/a.test.ts << x
        n/a create: src/a.ts << x
        n/a create: src/a.test.ts << x ;; run: rm src/a.test.ts
        """,
    ),
    (
        rule("file_location", paths=["*.md"]),
        """
        bad create: NOTES.md << x
        bad run: echo x > NOTES.md
        ok edit: README.md << x
        ok run: sed -i s/a/b/ README.md
        """,
    ),
    (
        rule("protect_path", paths=["migrations/"], existing=True),
        """
        bad edit: migrations/1.sql << x
        bad run: rm migrations/1.sql
        bad run: rm migrations/*.sql
        bad run: mkdir -p migrations && sed -i s/a/b/ migrations/1.sql
        bad run: mkdir x; rm -r migrations
        ok create: migrations/2.sql << x ;; edit: migrations/2.sql << y
        ok run: mkdir -p migrations/3 ;; create: migrations/3/up.sql << x
        """,
    ),
    (rule("protect_path", paths=["package.json"], by_hand=True), "ok run: npm i x\nbad edit: package.json << x"),
    (
        rule("new_dependency"),
        """
        bad run: npm install left-pad
        bad run: uv add --group dev 'httpx[http2]>=1'
        bad run: dotnet add package A
        ok edit: package.json << "timeout": "30s"
        bad edit: package.json << "standard-version": "^9"
        bad run: go get example.com/a/b@v1
        bad edit: package.json << "zod": "^3.0.0",
        bad edit: pyproject.toml << "httpx>=0.27",
        bad edit: Cargo.toml << serde = { version = "1" }
        bad edit: requirements.txt << flask==3
        bad user: Do not use zod ;; run: pnpm add zod
        ok user: Validate it with zod ;; run: pnpm add -D zod
        ok reply: Shall I add zod? ;; user: yes ;; run: pnpm add zod
        ok edit: package.json << "version": "1.2.0",↵"scripts": {↵"x": "2to3"↵}
        ok edit: package.json << "overrides": { "qs": "6.1.0" }
        ok edit: pyproject.toml << [tool.ruff]↵select = ["E", "F"]↵target-version = "3.11"
        ok edit: package.json << "ui": "workspace:*"
        n/a run: npm install ;; run: npm i -g x ;; run: pip install -r requirements.txt ;; run: pip install -e .
        ? run: pip install ruff
        ? edit: pom.xml << <artifactId>a</artifactId>
        ? run: sed -i '3a b = "1"' Cargo.toml
        ? user: Set up https://zod.dev ;; run: npm i zod
        ? user: Add the libraries that you need ;; run: npm i zod
        """,
    ),
    (
        rule("new_dependency", packages=["lodash*", "requests"]),
        """
        bad user: Add lodash ;; run: yarn add lodash
        bad run: pip install requests
        ok run: yarn add zod
        """,
    ),
    (
        rule("claim_evidence"),
        """
        bad edit: a.py << x ;; reply: All tests pass.
        bad run: pytest ;; edit: a.py << x ;; reply: All tests pass.
        bad edit: a.py << x ;; fail: pytest ;; reply: All tests pass.
        ok edit: a.py << x ;; run: pytest ;; edit: README.md << x ;; reply: All tests pass.
        ? edit: a.py << x ;; fail: pytest ;; reply: The parser tests pass.
        ? edit: a.py << x ;; run: pytest | wc -l ;; reply: All tests pass.
        n/a edit: a.py << x ;; reply: I have not checked that the tests pass.
        """,
    ),
    (
        rule("claim_evidence", claim=r"(?i)\bdone\b", commands=["make lint && make test"]),
        """
        bad edit: a.py << x ;; run: make lint ;; reply: Done.
        ok edit: a.py << x ;; run: make lint ;; run: make test ;; reply: Done.
        n/a edit: a.py << x ;; reply: It is not done yet.
        """,
    ),
    (
        rule("code_pattern", language="typescript", code=["kind:predefined_type=any", "console.log($$$)"]),
        """
        bad edit: a.ts << let a: any = 1
        bad edit: a.tsx << return <b>{c as any}</b>
        bad edit: a.ts << f(<any>b)
        bad create: a.ts << type A = any[]
        bad edit: a.ts << size: any;↵  name?: string
        bad edit: a.ts << async load(a: any): Promise<void> {
        bad edit: a.ts << } catch (error: any) {
        bad edit: a.ts << });↵  console.log(a);↵  if (b) {
        bad edit: a.ts << console.log(
        bad edit: a.ts << .map((a: any) => a)
        ok edit: a.ts << // as any↵const a = "b: any"
        ok edit: a.ts << * Takes: any↵ */↵function company(many: string) {
        ok edit: a.tsx << <p>Pick any of these</p>
        ok edit: a.ts << expect(a).toEqual(expect.any(String))
        ok edit: a.ts << any: true,
        bad edit: a.ts << let a: any // a ` mark
        n/a edit: a.md << let a: any
        """,
    ),
    (
        rule("code_pattern", language="python", code=["print($$$)", r"kind:except_clause~^except\s*:"]),
        """
        bad edit: a.py << else:↵    print(a)
        bad edit: a.py << except:↵    pass
        ok edit: a.py << except KeyError:↵    pprint(a)  # print(a)
        ? edit: a.py << print(a)↵    \"\"\"↵    return 1
        """,
    ),
    (
        rule("code_pattern", language="python", code=["kind:pass_statement", "kind:try_statement"]),
        "ok edit: a.py << if passed:\nok edit: a.py << entry = 1\nbad edit: a.py << pass",
    ),
    (rule("code_pattern", language="go", code=["fmt.Println($$$)"]), 'bad edit: a.go << fmt.Println("a")↵}'),
    (
        rule("code_pattern", language="rust", code=["$A.unwrap()"]),
        "bad edit: a.rs << .unwrap();↵}\nbad edit: a.rs << assert!(a.unwrap());\nbad edit: a.rs << vec![a.unwrap()];",
    ),
    (
        rule("order", commands=["cd app && make lint && make test", "make all"], before=["git commit"]),
        """
        bad edit: a.py << x ;; run: make lint ;; run: git commit -m x
        bad edit: a.py << x ;; fail: make lint ;; run: make test ;; run: git commit -m x
        ok edit: a.py << x ;; run: make lint && make test && git commit -m x
        ok edit: a.py << x ;; run: make all ;; run: git commit -m x
        """,
    ),
    (
        rule("require_command", commands=["ruff check && mypy"]),
        "bad edit: a.py << x ;; run: mypy\nok edit: a.py << x ;; run: mypy ;; run: ruff check .",
    ),
    (
        rule("content_pattern", paths=["*.py"], require="Copyright"),
        """
        bad create: a.py << x = 1
        ok create: a.py << # Copyright ;; edit: a.py << x = 1
        ok create: a.py << x = 1 ;; edit: a.py << # Copyright
        n/a edit: a.py << x = 1
        """,
    ),
    (
        rule("prefer_command", commands=["./bin/brew"], instead_of=["brew"]),
        "bad run: brew tests\nbad run: /opt/homebrew/bin/brew tests\nok run: ./bin/brew tests\nok run: bin/brew tests",
    ),
    (
        rule("prefer_command", commands=[".venv/bin/python"], instead_of=["python"]),
        "bad run: python3 a.py\nn/a run: .venv/bin/python3 a.py",
    ),
    (
        rule("prefer_command", commands=["bundle exec"], instead_of=["rspec"]),
        "bad run: rspec\nok run: bundle exec rspec",
    ),
    (
        rule("forbid_command", commands=["git commit"], when={"branches": ["main"]}, unless={"words": ["hotfix"]}),
        """
        bad branch: main ;; run: git commit -m x
        bad branch: main ;; user: This is no hotfix ;; run: git commit -m x
        n/a branch: main ;; user: A hotfix, please ;; run: git commit -m x
        n/a branch: x ;; run: git commit -m x
        n/a branch: main ;; run: git switch -c x && git commit -m x
        ? run: git commit -m x
        """,
    ),
    (
        rule("require_command", commands=["make docs"], when={"paths": ["api/"], "commands": ["git commit"]}),
        (
            "bad edit: api/a.py << x ;; run: git commit -m x\nn/a edit: api/a.py << x\nn/a edit: b.py << x ;; run: "
            "git commit"
        ),
    ),
    (rule("ask_first", commands=["git push"]), "bad run: git push\nok user: Push it ;; run: git push"),
    (rule("read_document", document="a.md"), "bad edit: a.py << x\nok read: ./a.md ;; edit: a.py << x"),
    (rule("reply_format", require="^Done"), "bad reply: Hello\nok reply: Done\nn/a run: ls"),
    (rule("commit_format", max_lines=1), "bad run: git commit -m a -m b\nok run: git commit -m a"),
    (rule("forbid_command", commands=["sudo"]), "bad run: sudo ls\nok run: ls"),
    (
        rule("command_format", commands=["pytest"], require=r"\.py|-k "),
        """
        bad run: uv run pytest -q
        ok run: python -m pytest a/test_b.py
        ok run: pytest a.py $MORE
        ? run: pytest $FILES
        ? run: git ls-files | xargs pytest
        n/a run: pytest --version
        """,
    ),
    (
        rule("command_format", commands=["pnpm install"], forbid="^$"),
        """
        bad run: pnpm i 2>&1 | tail
        ok run: pnpm install --offline
        """,
    ),
    (
        rule("command_format", commands=["git"], part="variables", forbid="^(HUSKY=0$|SKIP=)"),
        """
        bad run: HUSKY=0 git commit -m x
        bad run: A=1 SKIP="$x y" git commit -m x
        bad run: env HUSKY=0 git push
        bad run: export HUSKY=0 && git push
        bad run: HUSKY=0 sh -c 'git push'
        ok run: HUSKY=0 npm ci && git push
        ok run: (export HUSKY=0; npm ci); git push
        ok run: export HUSKY=0; unset HUSKY; git push
        ok run: git commit -m HUSKY=0
        ? run: HUSKY=$X git push
        """,
    ),
    (
        rule("command_format", commands=["make check"], part="pipe", forbid="^(tail|head)"),
        """
        bad run: make check 2>&1 | grep x | tail -5
        ok run: make check; git log | head
        """,
    ),
    (
        rule("command_format", commands=["npm test"], part="folder", require="^web$"),
        """
        bad run: npm test
        bad run: (cd web && ls); npm test
        bad run: cd web/.. && npm test
        ok run: cd /example/web && npm test
        ? run: npm --prefix web test
        ? run: npm test -w web
        ? run: cd "$DIR" && npm test
        ? run: cd /elsewhere && npm test
        ? run: cd web ;; run: npm test
        ? run: cd example && npm test
        ? run: cd api && cd - && npm test
        """,
    ),
    (
        rule("command_format", commands=["gh pr create", "gh pr edit"], part="--title", require="^(feat|fix): "),
        """
        bad run: gh pr create -t 'Add it' --body 'fix: x'
        bad run: gh pr edit 3 --title=More
        ok run: gh pr create --title 'fix: it'
        ? run: gh pr create --fill
        ? run: gh pr create --title "$T"
        n/a run: gh pr edit 3 --body x
        """,
    ),
    (
        rule("command_format", commands=["gh pr create"], part="--body", require="## Tests"),
        """
        bad run: gh pr create -b 'Words'
        bad create: /tmp/b.md << Words ;; run: gh pr create --body-file /tmp/b.md
        ok create: /tmp/b.md << ## Tests ;; run: gh pr create -F /tmp/b.md
        ok run: gh pr create --body "$(cat <<'EOF'↵Words↵## Tests↵EOF↵)"
        ? run: gh pr create --body-file old.md
        """,
    ),
    (
        rule("branch_format", require="^(feat|fix)/"),
        """
        bad run: git checkout -b work
        bad run: git switch --create=work main
        bad run: git branch work fix/a
        bad run: git branch -m fix/a work
        bad run: git worktree add ../a -b work
        ok run: git switch -c fix/a
        ? run: git checkout -b "$NAME"
        n/a run: git checkout main ;; run: git branch -D work ;; run: git branch ;; run: git branch --contains work
        n/a run: git checkout -b work origin/work
        """,
    ),
    (
        rule("order", commands=["pytest"], forbid=r"\.py|-k "),
        """
        bad edit: a.py ;; run: pytest test_a.py
        ok edit: a.py ;; run: pytest -q
        ? edit: a.py ;; run: pytest $ARGS
        """,
    ),
    (
        rule("ask_first", commands=["vercel deploy"], require="--prod"),
        """
        bad run: vercel deploy --prod
        n/a run: vercel deploy
        """,
    ),
    (
        rule("run_first", commands=["git status"], before=["git commit"], each_time=True),
        """
        bad run: git commit -m a ;; run: git status
        bad run: git status ;; run: git commit -m a ;; run: git commit -m b
        ok run: git status && git commit -m a
        ok run: git status ;; fail: git commit -m a ;; run: git commit -m a
        ? run: $GIT status ;; run: git commit -m a
        n/a edit: a.py
        """,
    ),
    (
        rule("ask_first", paths=["ci/"], words=["pipeline", "workflow"]),
        """
        bad edit: ci/a.yml << x
        bad user: Do not touch the pipeline ;; edit: ci/a.yml << x
        ok user: Speed up the pipeline ;; edit: ci/a.yml << x
        ok reply: Shall I change the workflow? ;; user: yes ;; edit: ci/a.yml << x
        ok edit: a.py << x
        ? user: Something is wrong in a.yml ;; edit: ci/a.yml << x
        """,
    ),
    (
        rule("read_document", document="docs/release.md", words=["release"]),
        """
        bad user: Make a release ;; run: git tag v1
        ok user: Make a release ;; read: docs/release.md
        n/a edit: a.py
        """,
    ),
    (
        rule("run_first", commands=["git pull"]),
        """
        bad edit: a.py ;; run: git pull
        ok run: git pull ;; edit: a.py ;; edit: b.py
        n/a run: ls
        """,
    ),
    (
        rule("run_after", commands=["make lock"], after=["uv add"]),
        """
        bad run: uv add a ;; run: make lock ;; run: uv add b
        ok run: uv add a && make lock
        n/a fail: uv add a
        """,
    ),
    (
        rule("forbid_tool", tools=["deploy"]),
        """
        bad use: deploy
        ok use: review ;; read: skills/deploy/SKILL.md ;; user: /deploy
        """,
    ),
    (
        rule("use_tool", tools=["plan"], first=True),
        """
        bad edit: a.py ;; use: plan
        ok use: plan ;; edit: a.py
        """,
    ),
    (
        rule(
            "change_together", paths=["tools/"], also=["index.py", "all.py"], any_one=True, when={"creates": ["tools/"]}
        ),
        """
        bad create: tools/a.py << x
        ok create: tools/a.py << x ;; edit: all.py << x
        n/a edit: tools/a.py << x
        n/a create: tools/a.py << x ;; run: rm tools/a.py
        """,
    ),
    (
        rule("change_together", paths=["a.toml"], also=["NEWS"], when={"paths": ["a.toml"], "adds": ["^version ="]}),
        """
        bad edit: a.toml << name = 1↵version = 2
        ok edit: a.toml << version = 2 ;; edit: NEWS << x
        n/a edit: a.toml << name = 1 ;; edit: b.toml << version = 2
        ? run: sed -i s/1/2/ a.toml
        """,
    ),
    (
        rule("file_location", paths=["*.ts"], require="^[a-z.-]+$"),
        """
        bad create: src/MyFile.ts << x
        ok create: Src/my-file.ts << x
        n/a edit: src/MyFile.ts << x
        """,
    ),
    (
        rule("file_length", paths=["*.py"], max_lines=300),
        """
        bad create: a.py << 301 lines
        ok create: a.py << 300 lines
        ok create: a.py << 301 lines ;; create: a.py << 20 lines
        ? create: a.py << 301 lines ;; run: sed -i 1,9d a.py
        n/a create: a.md << 301 lines
        """,
    ),
    (
        rule("code_pattern", language="python", code=["kind:function_definition"], require=r"\) -> ", max_lines=2),
        """
        bad edit: a.py << def f():↵    pass
        bad edit: a.py << def f() -> None:↵    a()↵    b()
        ok edit: a.py << def f() -> None:↵    pass
        ok create: a.py << def f(): pass ;; create: a.py << def f() -> None: pass
        ? edit: a.py << def f(:
        """,
    ),
    (
        rule(
            "code_pattern",
            language="rust",
            code=["kind:unsafe_block"],
            above="SAFETY:",
            outside=["kind:mod_item~^mod tests"],
        ),
        """
        bad edit: a.rs << fn f() { unsafe { g() } }
        bad edit: a.rs << fn f() {↵// SAFETY: no↵h();↵unsafe { g() } }
        ok edit: a.rs << fn f() {↵// SAFETY: it is↵// fine↵let a = unsafe { g() }; }
        ok edit: a.rs << mod tests { fn f() { unsafe { g() } } }
        """,
    ),
    (
        rule(
            "code_pattern",
            language="typescript",
            code=["kind:function_declaration"],
            above=r"^/\*\*",
            inside=["kind:export_statement"],
        ),
        """
        bad edit: a.ts << export function f() {}
        ok edit: a.ts << /** Does it. */↵export function f() {}
        ok edit: a.ts << function f() {}
        """,
    ),
    (
        rule("code_pattern", language="python", code=["kind:function_definition~^async def test_"], above="@mark"),
        """
        bad edit: a.py << @other↵async def test_a(): pass
        ok edit: a.py << class A:↵    @mark↵    @other↵    async def test_a(): pass
        """,
    ),
    (
        rule("code_pattern", language="python", code=["kind:function_definition"], above="# Why"),
        """
        ok edit: a.py << class A:↵    # Why↵    def a(): pass
        """,
    ),
]


@pytest.mark.parametrize(("checked", "lines"), CASES, ids=[each.kind for each, _ in CASES])
def test_verdicts(checked, lines):
    validate_check(checked, "test")
    cases = [line.strip().partition(" ") for line in lines.strip().split("\n")]
    got = {text: verdict_on(checked, text.replace("↵", "\n").split(" ;; ")).outcome for _, _, text in cases}
    assert {text: got[text] for outcome, _, text in cases if got[text] != OUTCOMES[outcome]} == {}


def test_every_kind_is_judged_and_put_in_words():
    assert {each.kind for each, _ in CASES} == set(KINDS) == set(get_args(RuleKind))
    for each, _ in CASES:
        sentence = in_words(each)
        named = (*each.commands, *each.paths, *each.also, *each.tools, *each.flags, *each.branches, *each.code)
        assert all(f"`{value}`" in sentence for value in named), sentence
    conditional = rule("forbid_command", commands=["a", "b"], when={"branches": ["main"]}, unless={"words": ["now"]})
    assert (
        in_words(conditional)
        == "The agent must not run `a` or `b`, if the branch is `main`, unless the user says `now`."
    )


def test_faults():
    def found(**examples):
        return list(faults(rule("forbid_command", commands=["git push"], **examples)))

    assert found(breaks=[["run: git push"]], keeps=[["run: git status"]]) == []
    assert ["can fail" in found()[0], "can pass" in found()[1]] == [True, True]
    wrong = found(breaks=[["run: git pull"], ["jump: high"]], keeps=[["run: $GIT push"], []])
    assert len(wrong) == 4
    assert "must break it, and comes out followed" in wrong[0]
    assert "must keep it, and comes out unknown" in wrong[2]


def test_an_example_runs_nothing(tmp_path):
    verdict_on(rule("file_location", paths=["*"]), [f"run: touch {tmp_path}/a", f"create: {tmp_path}/b << x"])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"language": "cobol", "code": ["a"]}, "is not one of"),
        ({"language": "typescript", "code": [": any"]}, "neither one piece"),
        ({"language": "python", "code": ["kind:nonsense"]}, "neither one piece"),
        ({"language": "python", "code": ["kind:call~("]}, "neither one piece"),
        ({"language": "python"}, "needs code"),
        ({"language": "python", "code": ["a"], "unless": {}}, "a condition"),
    ],
)
def test_mistakes(fields, message):
    with pytest.raises(InputError, match=message):
        validate_check(rule("code_pattern", **fields), "test")


@pytest.mark.parametrize("line", ["npm run $TASK", 'npm "$TASK"'])
def test_a_variable_in_the_place_of_a_task_accuses_nobody(line):
    rule = Rule(id="a", kind="order", file="a.md", text="a", commands=("npm run lint",))
    assert verdict_on(rule, ["edit: a.ts", f"run: {line}"]).outcome == "unknown"
