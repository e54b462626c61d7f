"""The checkout as it is now, for what installs from git."""

from releases import check
from toolchain import ROOT


def commit_working_tree(repository):
    """Makes a repository whose one commit is the checkout, and returns that commit."""
    git = ["git", f"--git-dir={repository}", "-c", "user.name=test", "-c", "user.email=test@test"]
    check(*git, "init", "--bare")
    check(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    tree = check(*git, "write-tree", text=True).strip()
    commit = check(*git, "commit-tree", "-m", "The working tree", tree, text=True).strip()
    check(*git, "update-ref", "HEAD", commit)
    return commit
