"""Runs a command under a seccomp filter, as a container engine would.

confine.py profile FILE COMMAND...         an engine's profile
confine.py deny CALL[:FIRST]=ERRNO COMMAND...  one call fails, or only with that first argument
confine.py listener mount COMMAND...       this process listens for a call, as LXD does
"""
import errno, json, os, platform, subprocess, sys
import seccomp

ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
# A profile's rules depend on the container's capabilities. Of the default ones, only these matter.
CAPABILITIES = {"CAP_SYS_CHROOT"}


def action(name, number):
    return {"SCMP_ACT_ALLOW": seccomp.ALLOW, "SCMP_ACT_ERRNO": seccomp.ERRNO(number or errno.EPERM)}[name]


def applies(rule):
    """A rule's minKernel is not looked at: every kernel with Landlock is newer."""
    includes, excludes = rule.get("includes") or {}, rule.get("excludes") or {}
    return (ARCH in includes.get("arches", [ARCH]) and CAPABILITIES.issuperset(includes.get("caps", []))
            and ARCH not in excludes.get("arches", []) and CAPABILITIES.isdisjoint(excludes.get("caps", [])))


def profile(path):
    with open(path) as file:
        described = json.load(file)
    default = action(described["defaultAction"], described.get("defaultErrnoRet"))
    rules = seccomp.SyscallFilter(default)
    for rule in filter(applies, described["syscalls"]):
        verdict = action(rule["action"], rule.get("errnoRet"))
        conditions = [seccomp.Arg(a["index"], getattr(seccomp, a["op"].removeprefix("SCMP_CMP_")), a["value"], a.get("valueTwo", 0))
                      for a in rule.get("args") or []]
        for name in rule["names"]:
            # Like the engines, leave out a call that libseccomp does not know.
            if verdict != default and seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:
                rules.add_rule(verdict, name, *conditions)
    return rules


def deny(what):
    call, error = what.split("=")
    name, *first = call.split(":")
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    rules.add_rule(seccomp.ERRNO(getattr(errno, error)), name, *[seccomp.Arg(0, seccomp.EQ, int(n)) for n in first])
    return rules


def listener(name):
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    rules.add_rule(seccomp.NOTIFY, name)
    return rules


kind, argument, *command = sys.argv[1:]
{"profile": profile, "deny": deny, "listener": listener}[kind](argument).load()
if kind == "listener":  # stay, to hold it open
    sys.exit(subprocess.call(command))
os.execvp(command[0], command)
