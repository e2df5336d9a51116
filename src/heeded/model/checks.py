"""Every check, by its stable id. `docs/findings.md` has an entry for each."""

from heeded.model.findings import Severity

CHECKS: dict[str, Severity] = {
    # The gate
    "lock": "error",
    "requirement": "error",
    "size-cap": "error",
    "broken-rule": "error",
    "broken-guard": "error",
    # Lost
    "does-not-start": "error",
    "shadowed": "error",
    "cut": "error",
    "turned-off": "error",
    "wrong-name": "error",
    "unreadable": "error",
    "import-lost": "error",
    "import-unresolved": "error",
    "front-matter": "error",
    "broken-settings": "error",
    "over-limit": "error",
    "subfolder-loss": "warning",
    "no-instructions": "warning",
    "rule-scope": "warning",
    "ignored-key": "warning",
    "ignored-setting": "warning",
    "skill-unseen": "warning",
    "skill-listing": "warning",
    # Fragile
    "front-matter-fragile": "warning",
    "remote-flag": "warning",
    "machine-dependent": "warning",
    "personal-file": "warning",
    "budget-near": "warning",
    "diverged": "warning",
    "skill-name": "info",
    # Pointers
    "dead-pointer": "warning",
    "pointer-only": "info",
    "standards-conflict": "info",
}
