package dev.slotrun;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.Outcome.Phase;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.base.Xdg;
import dev.slotrun.egress.Egress;
import dev.slotrun.internal.Facade;
import dev.slotrun.internal.Facades;
import dev.slotrun.internal.command.CommandChecks;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.command.Report;
import dev.slotrun.internal.launcher.LauncherSettings;
import dev.slotrun.internal.run.Engines;
import dev.slotrun.internal.run.Execution;
import dev.slotrun.internal.run.LogCapture;
import dev.slotrun.internal.run.Stopwatch;
import dev.slotrun.internal.site.Settings;
import dev.slotrun.spi.Admission;
import dev.slotrun.spi.LauncherInfo;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/**
 * Runs commands confined. Thread-safe, and meant to live long: the first command of an {@link Engine} starts it, and it
 * keeps Python loaded for the rest.
 *
 * {@snippet :
 * try (Runner runner = Runner.builder().build()) {
 *     Outcome outcome = runner.run(Command.script(Path.of("main.py")).input(Map.of("name", "world")).build());
 *     System.out.println(outcome.requireOutput());
 * }
 * }
 */
public final class Runner extends Facade<Engines> implements AutoCloseable {
    private static final Duration KILL_PATIENCE = Duration.ofSeconds(30);

    private final Settings settings;
    private final Admission admission;
    private final Cancellation closing = new Cancellation();
    private final Map<Cancellation, String> usersOfCommands = new ConcurrentHashMap<>();

    /** How many commands are running, and how many are waiting for their turn. */
    public record Load(int running, int queued) {}

    /** How many bases there are, the bytes that they take together, and the most that they may. */
    public record WarmMemory(int bases, long bytes, long limit) {}

    private Runner(Settings settings, Admission admission) {
        super(new Engines(settings));
        this.settings = settings;
        this.admission = admission;
    }

    /** The start of every runner. {@code builder().build()} is enough for most. */
    public static Builder builder() {
        return new Builder();
    }

    /**
     * Runs a command to its end.
     *
     * @throws RunnerException if the command was refused or could not be started
     */
    public Outcome run(Command command) {
        return run(command, LogListener.NONE, new Cancellation());
    }

    /** As {@link #run(Command)}, passing logs on as they come. Interrupting the thread cancels the command too. */
    public Outcome run(Command command, LogListener logs, Cancellation cancellation) {
        CommandSpec spec = Facades.inner(command);
        Cancellation stop = new Cancellation();
        usersOfCommands.put(stop, spec.user());
        try (Cancellation.Registration _ = cancellation.onCancel(stop::cancel);
                Cancellation.Registration _ = closing.onCancel(stop::cancel)) {
            Outcome outcome = new Outcome(admit(spec, new LogCapture(logs), stop));
            settings.monitor().onOutcome(spec.user(), outcome);
            return outcome;
        } catch (RunnerException refusal) {
            settings.monitor().onRefusal(spec.user(), refusal);
            throw refusal;
        } finally {
            usersOfCommands.remove(stop);
        }
    }

    /** Cancels each command that this user has now. */
    public void cancelAllOf(String user) {
        usersOfCommands.forEach((command, owner) -> {
            if (owner.equals(user)) {
                command.cancel();
            }
        });
    }

    private Report admit(CommandSpec command, LogCapture logs, Cancellation stop) {
        CommandChecks.require(command, settings.maxResultBytes());
        inner.requireAllowed(command.engine());
        Stopwatch clock = new Stopwatch();
        // A closed runner has cancelled everything, but it is admission that says so.
        boolean admitted = (closing.isCancelled() || !stop.isCancelled())
                && admission.enter(command.user(), () -> settings.commandsOf().applyAsInt(command.user()), false, stop);
        clock.finished(Phase.QUEUE);
        if (!admitted) {
            return Execution.neverStarted(command, logs, clock);
        }
        try {
            return inner.of(command.engine()).run(command, logs, stop, clock);
        } finally {
            admission.leave(command.user());
        }
    }

    /**
     * What this machine enforces. Starts the launcher if no command has yet.
     *
     * @throws RunnerException if there is no usable CPython, or no launcher answers
     */
    public Host host() {
        return new Host(inner.launcher().info());
    }

    /**
     * Starts an engine now, so that its first command does not wait for that. GraalPy goes on loading after this returns.
     *
     * @throws RunnerException if the engine is not allowed, or cannot run here
     */
    public void start(Engine engine) {
        inner.requireAllowed(engine);
        inner.of(engine);
    }

    /** An empty folder for {@link Command.Builder#workIn}. It counts among this user's files on its disk. */
    public WorkFolder newWorkFolder(String user) throws IOException {
        CommandChecks.requireUser(user);
        return new WorkFolder(inner.of(Engine.AUTO).newWorkTree(user));
    }

    /** Locks the packages of some commands, such as those of one release. */
    public PackageLocker newPackageLocker(Cancellation cancellation) {
        return new PackageLocker(inner, admission, closing, cancellation);
    }

    /** How busy this runner is at present. */
    public Load load() {
        return admission.load();
    }

    /** What the bases take at present. All zero until the launcher has started. */
    public WarmMemory warmMemory() {
        return inner.warmMemory();
    }

    /** How many commands may run at once. */
    public int capacity() {
        return admission.capacity();
    }

    /**
     * Lets slots read one file or folder that this process made below the docs folder, whatever its umask. A command
     * still needs a grant. It does nothing where commands act as this process, and follows no link.
     */
    public void letRead(Path path) throws IOException {
        Path docs = settings.docsDir();
        if (docs == null || !path.startsWith(docs) || path.equals(docs)) {
            return;
        }
        LauncherInfo info = inner.launcher().info();
        if (info.slots()) {
            Descriptor.letGroupRead(path, info.group());
        }
    }

    /**
     * Removes a folder that commands have written, whatever modes they left in it. It follows no link inside. No command
     * may be using the folder, or be able to write above it.
     */
    @TrustedPaths(CALLERS)
    public void removeTree(Path folder) throws IOException {
        // Only a launcher that root started makes files that this process cannot reopen itself.
        UntrustedTree.remove(folder, settings.launcherSocket() == null ? Reopener.NONE : inner.launcher());
    }

    /** Refuses new commands, and waits for those that were accepted. Returns false if some are still there. */
    public boolean drain(Duration patience) {
        try {
            return admission.drain(patience);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    /** Cancels every command, stops a launcher that this runner started, and removes all that was staged. */
    @Override
    public void close() {
        drain(Duration.ZERO);
        closing.cancel();
        drain(KILL_PATIENCE);
        inner.close();
    }

    /** Collects a runner's settings. Every one has a default. Not thread-safe. */
    public static final class Builder {
        private Path stateDir = Xdg.state();
        private @Nullable Path docsDir;
        private Path python = Path.of("python3");
        private final List<String> preload = new ArrayList<>();
        private final List<Path> systemPaths = new ArrayList<>();
        private int group = 50000;
        private int firstUid = 50001;
        private int lastUid = 59999;
        private @Nullable Path launcherSocket;
        private @Nullable Path sandboxDir;
        private @Nullable Slots slots;
        private Limits limits = Limits.UNSET;
        private Egress egress = Egress.DEFAULT;
        private int maxConcurrent = Math.max(16, 4 * Runtime.getRuntime().availableProcessors());
        private int maxQueue = 64;
        private int maxResultBytes = 64 << 20;
        private @Nullable Long warmMemory;
        private boolean allowGraalpy = true;
        private Monitor monitor = new Monitor() {};
        private ToIntFunction<String> commandsOf = _ -> Integer.MAX_VALUE;

        private Builder() {}

        /** Where slots are remembered. No command ever sees it. The default follows XDG. */
        public Builder stateDir(Path folder) {
            stateDir = folder.toAbsolutePath();
            return this;
        }

        /**
         * For a service: working folders and write paths must lie inside this folder, and write paths below it are
         * given to the slots' group. No grant lets a command change {@code Workflow/.relay_releases} in it.
         * Without it, no mode is ever changed, and a command acts as its grants' owner.
         */
        @TrustedPaths(CALLERS)
        public Builder docsDir(Path folder) {
            try {
                docsDir = folder.toRealPath();
            } catch (IOException error) {
                throw new RunnerException(
                        Reason.INVALID,
                        "no docs folder at %s; make it first".formatted(IoErrors.describe(error)),
                        error);
            }
            return this;
        }

        /** CPython 3.9 or later, as a path or a name on PATH. It may be a shim or a virtualenv. */
        public Builder python(Path program) {
            python = program;
            return this;
        }

        /** Has a module of the configured Python's ready for a script's first run too. It is imported confined. */
        public Builder preload(String module) {
            preload.add(module);
            return this;
        }

        /** The memory of all bases together. The default is an eighth of the host's, and 0 runs every command cold. */
        public Builder warmMemory(long bytes) {
            if (bytes < 0) {
                throw new IllegalArgumentException("the memory for bases is " + bytes + "; use 0 or more");
            }
            warmMemory = bytes;
            return this;
        }

        /** A further folder that every command may read and execute. */
        public Builder systemPath(Path folder) {
            systemPaths.add(folder.toAbsolutePath().normalize());
            return this;
        }

        /** The group that all slots share with this process. */
        public Builder group(int gid) {
            group = atLeast(1, gid, "the group id");
            return this;
        }

        /** The slots' uids. Runners that share a host take different ranges. */
        public Builder uidRange(int first, int last) {
            firstUid = atLeast(1, first, "the range's first uid");
            lastUid = atLeast(first + 1, last, "the range's last uid");
            return this;
        }

        /** Uses a {@code slotrun launcher} that root started, whose own Python, preloads, group and uids then apply. */
        public Builder launcher(Path socket) {
            launcherSocket = socket.toAbsolutePath();
            return this;
        }

        /** Lets a launcher that this runner starts as root keep long-lived sandboxes there. */
        public Builder sandboxDir(Path folder) {
            sandboxDir = folder.toAbsolutePath().normalize();
            return this;
        }

        /** Which Unix identity each user gets. The default is {@link Slots#auto} as root, else {@link Slots#off}. */
        public Builder slots(Slots mode) {
            slots = mode;
            return this;
        }

        /** The limits of a command that sets none, and the most that one can set. */
        public Builder limits(Limits caps) {
            limits = caps;
            return this;
        }

        /** What every command with a network reaches, besides what it asks for. */
        public Builder egress(Egress rules) {
            egress = rules;
            return this;
        }

        /** How many commands may run at once. The default is 4 a core, and at least 16. */
        public Builder maxConcurrent(int commands) {
            maxConcurrent = atLeast(1, commands, "the number of concurrent commands");
            return this;
        }

        /** How many commands of one user may wait for their turn. */
        public Builder maxQueue(int commands) {
            maxQueue = atLeast(0, commands, "the length of a queue");
            return this;
        }

        /** How many commands each user may have, running or waiting. It is asked at every command. */
        public Builder maxCommandsOf(ToIntFunction<String> quota) {
            commandsOf = quota;
            return this;
        }

        /** The largest result, and the largest input. */
        public Builder maxResultBytes(int bytes) {
            maxResultBytes = atLeast(1, bytes, "the size of a result");
            return this;
        }

        /** Whether commands may ask for {@link Engine#GRAALPY}, which shares this JVM's uid and heap. Default: true. */
        public Builder allowGraalpy(boolean allowed) {
            allowGraalpy = allowed;
            return this;
        }

        /** Tells a listener of every outcome and every refusal. */
        public Builder monitor(Monitor listener) {
            monitor = listener;
            return this;
        }

        /** Starts nothing yet. */
        public Runner build() {
            LauncherSettings own = new LauncherSettings(
                    python, List.copyOf(preload), List.copyOf(systemPaths), group, firstUid, lastUid, sandboxDir);
            return new Runner(
                    new Settings(
                            stateDir,
                            docsDir,
                            own,
                            launcherSocket,
                            slots,
                            limits,
                            egress,
                            maxResultBytes,
                            warmMemory,
                            allowGraalpy,
                            monitor,
                            commandsOf),
                    new Admission(maxConcurrent, maxQueue));
        }

        private static int atLeast(int least, int value, String subject) {
            if (value < least) {
                throw new IllegalArgumentException("%s is %d; use %d or more".formatted(subject, value, least));
            }
            return value;
        }
    }
}
