package dev.slotrun.internal.site;

import dev.slotrun.Host.Protection;
import dev.slotrun.Limits;
import dev.slotrun.RunnerException;
import dev.slotrun.egress.Network;
import dev.slotrun.spi.LauncherInfo;
import java.util.List;

/** What a host enforces, and how to get what it does not. */
public record Protections(LauncherInfo launcher) {
    private static final String NEEDS_LANDLOCK =
            "use Linux 5.13 or later with landlock in its lsm= list; in a container, allow the landlock system calls";
    private static final String NEEDS_NAMESPACES = "run as root with CAP_SYS_ADMIN, use `slotrun launcher`, or allow "
            + "unprivileged user namespaces (on Ubuntu, kernel.apparmor_restrict_unprivileged_userns=0)";
    private static final String NEEDS_GATE = "let the launcher use seccomp listeners and look into its children "
            + "(kernel.yama.ptrace_scope below 2, and CAP_SYS_PTRACE beside CAP_SYS_ADMIN); or set deny_network; or "
            + "share the host's network with --egress host or --allow-net";
    private static final String NEEDS_CGROUP =
            "under systemd, give the unit Delegate=yes, or start it with `systemd-run "
                    + "--user --scope -p Delegate=yes`; in a container, make /sys/fs/cgroup writable in a cgroup namespace of "
                    + "its own (podman: --security-opt unmask=/sys/fs/cgroup); elsewhere, run as root";

    public List<Protection> all() {
        boolean namespaces = launcher.namespaces();
        int landlock = launcher.landlock();
        return List.of(
                protection(
                        "slots",
                        launcher.slots(),
                        "uids %d-%d, group %d".formatted(launcher.firstUid(), launcher.lastUid(), launcher.group()),
                        "commands run as this user; start as root, or use `slotrun launcher`"),
                protection("files", landlock > 0, fileGuard(), NEEDS_LANDLOCK),
                protection(
                        "syscalls", launcher.seccomp(), "a seccomp deny list", "use x86_64 or aarch64, with seccomp"),
                protection(
                        "network",
                        namespaces || launcher.seccomp(),
                        namespaces ? "an empty network namespace" : "seccomp refuses network sockets",
                        NEEDS_NAMESPACES),
                protection(
                        "egress",
                        launcher.gate(),
                        "the gate judges each connection; " + (namespaces ? "a" : "no real") + " loopback of its own",
                        NEEDS_GATE),
                new Protection("tree_kill", true, namespaces ? "a pid namespace" : "a subreaper"),
                protection(
                        "mounts",
                        namespaces,
                        "blocked paths, grants under closed folders, a private /tmp and /dev/shm",
                        "no blocked paths inside a grant, no /tmp, a shared /dev/shm; " + NEEDS_NAMESPACES),
                protection(
                        "hidden_processes",
                        namespaces,
                        "a private /proc and IPC namespace",
                        "other processes are listed in /proc; " + NEEDS_NAMESPACES),
                protection(
                        "socket_files",
                        namespaces || landlock >= 9,
                        "ungranted Unix sockets are out of reach",
                        (launcher.slots()
                                        ? "only their modes guard Unix sockets; "
                                        : "a command has no Unix sockets but pairs; ")
                                + NEEDS_NAMESPACES),
                protection(
                        "scopes",
                        landlock >= 6,
                        "signals and abstract sockets stay inside a command",
                        "a command on the host's network reaches its abstract sockets; use Linux 6.12 or later"),
                controller("memory", "memory"),
                controller("processes", "pids"),
                controller("cpus", "cpu"),
                protection("tmp", namespaces, "a tmpfs of fixed size", NEEDS_NAMESPACES));
    }

    /** Refuses a guard, a network, or a limit that is set, which this host cannot give. */
    public void require(boolean guard, Limits limits, Network network) {
        require(guard && launcher.landlock() == 0, "files", "a folder guard needs Landlock");
        require(guard && !launcher.seccomp(), "syscalls", "a folder guard needs seccomp");
        require(network.kind() == Network.Kind.LISTED, "egress", "a network of its own needs the gate");
        require(limits.memoryMb() != null, "memory", "a memory limit needs a memory cgroup");
        require(limits.processes() != null, "processes", "a limit on processes needs a pids cgroup");
        require(limits.cpus() != null, "cpus", "a limit on cpus needs a cpu cgroup");
        require(limits.tmpMb() != null, "tmp", "a limit on tmp space needs a mount namespace");
    }

    private void require(boolean wanted, String name, String need) {
        for (Protection protection : wanted ? all() : List.<Protection>of()) {
            if (protection.name().equals(name) && !protection.enforced()) {
                throw new RunnerException(
                        RunnerException.Reason.UNAVAILABLE, need + ", which this host lacks; " + protection.detail());
            }
        }
    }

    /** Landlock judges a move between folders since ABI 2, and a truncation since ABI 3. */
    private String fileGuard() {
        int abi = launcher.landlock();
        if (launcher.namespaces() || abi >= 3) {
            return abi == 1
                    ? "mounts alone, since Landlock ABI 1 lets no file leave its folder; before Linux 5.19, a "
                            + "named pipe or a device in a read path can be written"
                    : "Landlock ABI " + abi;
        }
        String calls = abi == 1 ? "truncate(2) and moves between folders, which packages need" : "truncate(2)";
        return launcher.gate()
                ? "Landlock ABI %d, and the gate for %s".formatted(abi, calls)
                : "Landlock ABI %d, with no %s; use Linux 6.2 or later, or get egress".formatted(abi, calls);
    }

    private Protection controller(String name, String controller) {
        String version = launcher.controllers().contains(controller + ":v1") ? "v1" : "v2";
        return protection(name, launcher.hasController(controller), "cgroup " + version, NEEDS_CGROUP);
    }

    private static Protection protection(String name, boolean enforced, String how, String remedy) {
        return new Protection(name, enforced, enforced ? how : remedy);
    }
}
