package dev.slotrun.app.cli;

import dev.slotrun.Command;
import dev.slotrun.Host;
import dev.slotrun.Json;
import dev.slotrun.Outcome;
import dev.slotrun.Runner;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Mixin;

/** {@code slotrun doctor}. */
@CommandLine.Command(
        description = "Says what this host enforces, and how to get the rest.",
        footer = "%nExits with 0 if a confined step can run here.",
        sortOptions = false,
        abbreviateSynopsis = true,
        usageHelpWidth = 100)
public final class DoctorCommand implements Callable<Integer> {
    private static final String TRIAL = "from agentworks_output import *\nset_output(get_input())\n";
    private static final String SYSTEMD = """

            Under systemd, use the units in deploy/. One of your own needs:
              Delegate=yes                     for limits on each command, within the unit's own
              KillMode=mixed                   so that a stop lets commands finish
              Wants=slotrun-sandboxes.service  so that E2B sandboxes outlive it; on cgroup v1, KillMode=process too
            """;
    private static final String GRAALPY = """

            --engine graalpy needs no CPython, root or Linux. It runs a step inside the JVM:
              guarded  files, by the same grants; no Java classes, native code, processes or sockets
              SHARED   the JVM's uid and heap, so no limit on memory, processes or cpus; `serve` needs --allow-graalpy
            """;

    @Mixin
    private LauncherOptions launcher;

    @Mixin
    private CommonOptions common;

    @Override
    public Integer call() {
        try (Runner runner = launcher.apply(common.runner()).build()) {
            Host host = runner.host();
            System.out.printf(
                    "Linux %s, Python %s at %s%n%n",
                    System.getProperty("os.version"), host.pythonVersion(), host.python());
            for (Host.Protection protection : host.protections()) {
                System.out.printf(
                        "  %-8s %-17s %s%n",
                        protection.enforced() ? "enforced" : "MISSING", protection.name(), protection.detail());
            }
            Json value = Json.parse("\"well\"");
            Outcome trial = runner.run(Command.source(TRIAL).input(value).build());
            if (trial.output().filter(value::equals).isEmpty()) {
                System.out.printf(
                        "%nA trial step failed with %s: %s%n",
                        trial.exit(), trial.stderr().text().strip());
                return ExitCodes.RUNNER_FAILED;
            }
            System.out.printf("%nA trial step ran confined, %s, and its value came back.%n", trial.engine());
            if (!trial.base().used()) {
                System.out.printf(
                        "Steps make their own imports here: %s.%n", trial.base().detail());
            }
            System.out.print(SYSTEMD);
            return 0;
        } finally {
            System.out.print(GRAALPY);
        }
    }
}
