package dev.slotrun.app.cli;

import dev.slotrun.Engine;
import dev.slotrun.Host;
import dev.slotrun.Limits;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.Slots;
import dev.slotrun.base.Posix;
import dev.slotrun.egress.Egress;
import dev.slotrun.spi.LauncherLine;
import dev.slotrun.spi.Reclaimer;
import dev.slotrun.temporal.SharedStore;
import dev.slotrun.tenants.Tenants;
import dev.slotrun.upkeep.Deployment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** How a long-lived process runs its commands: slots, admission and limits. */
public final class ServiceOptions {
    private static final long MAX_RESULT_BYTES = 1L << 30;

    enum SlotMode {
        AUTO,
        OFF
    }

    @Mixin
    private LauncherOptions launcher;

    @Mixin
    private EgressOptions network;

    @Option(names = "--slots", paramLabel = "auto|off", description = "Default: auto with a root launcher, else off.")
    private @Nullable SlotMode slotMode;

    @Option(names = "--slots-file", paramLabel = "FILE", description = "A table that gives users their slots.")
    private @Nullable Path slotsFile;

    @Option(names = "--max-concurrent", paramLabel = "N", description = "Default: 4 a core, and at least 16.")
    private @Nullable Integer maxConcurrent;

    @Option(names = "--max-queue", paramLabel = "N", description = "Waiting commands of each user. Default: 64.")
    private @Nullable Integer maxQueue;

    @Option(names = "--max-result", paramLabel = "SIZE", description = "The largest result.json. Default: 64M.")
    private @Nullable String maxResult;

    @Option(names = "--max-memory", paramLabel = "SIZE", description = "Memory of one command. Default: 2G.")
    private @Nullable String maxMemory;

    @Option(names = "--max-processes", paramLabel = "N", description = "Its processes and threads. Default: 512.")
    private @Nullable Integer maxProcesses;

    @Option(names = "--max-cpus", paramLabel = "N", description = "Its processor time, in cores. Default: all.")
    private @Nullable Double maxCpus;

    @Option(names = "--max-tmp", paramLabel = "SIZE", description = "Its temp space. Default: 1G.")
    private @Nullable String maxTmp;

    @Option(names = "--max-write", paramLabel = "SIZE", description = "What it may add to the disks. Default: 10G.")
    private @Nullable String maxWrite;

    @Option(names = "--allow-graalpy", description = "Let commands ask for the engine that runs inside this JVM.")
    private boolean allowGraalpy;

    @Option(
            names = "--allow-unguarded",
            description = "Without slots, give a request with no guard every file of this user, the token included.")
    private boolean allowUnguarded;

    @Option(
            names = "--drain",
            paramLabel = "SECONDS",
            description = "How long SIGTERM waits for commands. Default: 30.")
    private String drain = "30";

    /** With each user's quota of commands. */
    public static Runner.Builder withQuotas(Runner.Builder runner, Tenants tenants) {
        return runner.maxCommandsOf(user -> tenants.standing().quotaOf(user).commands());
    }

    public Deployment deployment(Path docs, @Nullable SharedStore store, Runner runner, Optional<Host> host) {
        return new Deployment(
                docs,
                store == null ? null : store.storage().url(),
                Reclaimer.packageCachesHere(),
                host.filter(Host::hasSlots).isPresent()
                        ? LauncherLine.of(runner).info().firstUid()
                        : 0,
                launcher.socket());
    }

    public Runner.Builder apply(Runner.Builder runner) {
        launcher.apply(runner)
                .allowGraalpy(allowGraalpy)
                .egress(egress())
                .limits(new Limits(
                        maxMemory == null ? null : Values.mebibytes("--max-memory", maxMemory),
                        maxProcesses,
                        maxCpus,
                        maxTmp == null ? null : Values.mebibytes("--max-tmp", maxTmp),
                        maxWrite == null ? null : Values.mebibytes("--max-write", maxWrite)));
        slots().ifPresent(runner::slots);
        if (maxConcurrent != null) {
            runner.maxConcurrent(maxConcurrent);
        }
        if (maxQueue != null) {
            runner.maxQueue(maxQueue);
        }
        if (maxResult != null) {
            long bytes = Values.bytes("--max-result", maxResult);
            if (bytes > MAX_RESULT_BYTES) {
                throw new IllegalArgumentException("--max-result can be 1G at most; pass larger data as files");
            }
            runner.maxResultBytes((int) bytes);
        }
        return runner;
    }

    /** Starts the engines. Without CPython there is no host, which will do only where GraalPy is allowed. */
    public Optional<Host> start(Runner runner) {
        if (!allowGraalpy) {
            return Optional.of(runner.host());
        }
        runner.start(Engine.GRAALPY);
        try {
            return Optional.of(runner.host());
        } catch (RunnerException noCpython) {
            System.err.println("slotrun: only the graalpy engine can run: " + noCpython.getMessage());
            return Optional.empty();
        }
    }

    /** Whether a request without a guard gets the docs folder alone. Where there are slots, the runner refuses it. */
    public boolean confinesUnguarded(Optional<Host> host) {
        boolean hasSlots = host.map(Host::hasSlots)
                .orElseGet(() -> "Linux".equals(System.getProperty("os.name")) && Posix.uid() == 0);
        if (hasSlots && allowUnguarded) {
            throw new IllegalArgumentException(
                    "--allow-unguarded has no effect where commands run in slots, which need a guard; leave it out");
        }
        return !hasSlots && !allowUnguarded;
    }

    public Egress egress() {
        return network.egress();
    }

    public boolean hasOwnLauncher() {
        return launcher.isOwn();
    }

    public Duration drainTime() {
        return Values.seconds("--drain", drain);
    }

    /** Nothing if the choice is left to the runner. */
    public Optional<Slots> slots() {
        String legacy = Objects.toString(System.getenv("AGENTWORKS_SLOTS"), "");
        if (slotMode != null && slotsFile != null) {
            throw new IllegalArgumentException("--slots and --slots-file exclude each other; pass one");
        }
        if (slotMode != null) {
            return Optional.of(slotMode == SlotMode.AUTO ? Slots.auto() : Slots.off());
        }
        Path table = Objects.requireNonNullElse(
                slotsFile,
                Path.of(Objects.toString(System.getenv("AGENTWORKS_SLOTS_FILE"), "/etc/agentworks/slots.json")));
        return switch (legacy) {
            case "optin" -> Optional.of(Slots.optIn(table));
            case "on" -> Optional.of(Slots.table(table));
            case "off" -> Optional.of(slotsFile == null ? Slots.off() : Slots.table(table));
            case "" -> Optional.ofNullable(slotsFile).map(Slots::table);
            default -> throw new IllegalArgumentException("AGENTWORKS_SLOTS is " + legacy + "; use on, optin or off");
        };
    }
}
