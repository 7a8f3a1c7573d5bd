package dev.slotrun.internal.launcher;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.LogListener;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Posix;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.spi.LauncherLine;
import dev.slotrun.staging.RunArea;
import java.io.EOFException;
import java.io.IOException;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** A running launcher and the run area that goes with it. One that dies is replaced, or waited for if it is root's. */
public final class Launcher implements LauncherLine, AutoCloseable {
    /** Rises when a request or a reply gains a key, which an older launcher would ignore or leave out. */
    private static final int REVISION = 3;

    private static final Duration RESTART_PATIENCE = Duration.ofSeconds(5);

    private final Path socket;
    private final RunArea area;
    private final Message description;
    private final LauncherInfo info;
    private final @Nullable LauncherSettings settings;
    private final Patience patience = newPatience();
    private volatile @Nullable LauncherProcess process;
    private boolean closed;

    private Launcher(Path socket, RunArea area, Message description, @Nullable LauncherSettings settings) {
        this.socket = socket;
        this.area = area;
        this.description = description;
        info = infoIn(description);
        this.settings = settings;
    }

    /** Starts a launcher as this process's own user. */
    public static Launcher start(LauncherSettings settings) throws IOException {
        // Not through jnr-posix, which is loaded below, while the launcher starts.
        int uid = FileStatus.of(Path.of("/proc/self")).uid();
        RunArea area = RunArea.create(RunArea.claimBase(runBaseOf(uid), uid, uid == 0, "XDG_RUNTIME_DIR"));
        Path socket = area.folder().resolve("launcher.sock");
        LauncherProcess process = null;
        try {
            process = LauncherProcess.start(settings, area.folder(), socket, uid);
            Posix.uid();
            process.awaitListening();
            Launcher launcher = new Launcher(socket, area, describe(socket), settings);
            launcher.process = process;
            area.sweep(launcher);
            return launcher;
        } catch (IOException | RuntimeException error) {
            if (process != null) {
                process.stop();
            }
            area.close();
            throw error;
        }
    }

    /** Uses the launcher that root started with {@code slotrun launcher}. */
    @TrustedPaths(OWN)
    public static Launcher attach(Path socket) throws IOException {
        Message description = whenListening(socket, newPatience(), () -> describe(socket));
        if (!Integer.valueOf(REVISION).equals(description.fields().get("revision"))) {
            throw new RunnerException(
                    Reason.UNAVAILABLE,
                    "the launcher at " + socket + " is of another release; restart it from this one");
        }
        LauncherInfo info = infoIn(description);
        if (Posix.uid() != 0 && !Posix.isInGroup(info.group())) {
            throw new RunnerException(
                    Reason.UNAVAILABLE,
                    "the service is not in the launcher's group, %d, so it could not read results; add its user to it"
                            .formatted(info.group()));
        }
        Launcher launcher =
                new Launcher(socket.toRealPath(), RunArea.create(Path.of(info.runArea())), description, null);
        launcher.area.sweep(launcher);
        return launcher;
    }

    @Override
    public LauncherInfo info() {
        return info;
    }

    public RunArea area() {
        return area;
    }

    /** What no grant may expose. */
    public List<Path> privatePaths() {
        Path base = Objects.requireNonNull(area.folder().getParent());
        return settings == null ? List.of(base, socket) : List.of(base);
    }

    /** All that the launcher said of itself. */
    public Message description() {
        return description;
    }

    /** Connects, and sends one request. */
    public Connection open(String kind, Map<String, Object> details) throws IOException {
        return connect().ask(kind, details);
    }

    @Override
    public SocketChannel request(String kind, Map<String, Object> details) throws IOException {
        return open(kind, details).channel();
    }

    @Override
    public void ping() throws IOException {
        try (Connection connection = open("describe", Map.of())) {
            connection.receive(LogListener.NONE).orThrow();
        }
    }

    public Connection connect() throws IOException {
        if (settings == null) {
            return whenListening(socket, patience, () -> Connection.to(socket));
        }
        LauncherProcess tried = process;
        try {
            return Connection.to(socket);
        } catch (IOException dead) {
            replace(tried, settings);
            return Connection.to(socket);
        }
    }

    @Override
    public void reopen(Path path, int owner) throws IOException {
        if (!info.slots()) {
            return;
        }
        try (Connection connection = open("reopen", JsonText.object("path", path, "uid", owner))) {
            throw new IOException(connection.receive(LogListener.NONE).text("message"));
        } catch (EOFException done) {
            // Only a refusal is answered.
        }
    }

    @Override
    public synchronized void close() throws IOException {
        closed = true;
        LauncherProcess own = process;
        if (own != null) {
            own.stop();
        }
        area.close();
    }

    private synchronized void replace(@Nullable LauncherProcess dead, LauncherSettings again) throws IOException {
        if (dead != null && dead.equals(process) && !closed) {
            dead.stop();
            LauncherProcess next = LauncherProcess.start(again, area.folder(), socket, Posix.uid());
            next.awaitListening();
            process = next;
        }
    }

    private static Message describe(Path socket) throws IOException {
        try (Connection connection = Connection.to(socket).ask("describe", Map.of())) {
            return connection.receive(LogListener.NONE).orThrow();
        }
    }

    private static LauncherInfo infoIn(Message message) {
        return new LauncherInfo(
                message.flag("slots"),
                message.number("group"),
                message.number("first_uid"),
                message.number("last_uid"),
                message.text("run_area"),
                message.flag("namespaces"),
                message.number("landlock"),
                message.flag("seccomp"),
                message.flag("gate"),
                message.texts("controllers"),
                Path.of(message.text("home")),
                message.texts("system_paths").stream().map(Path::of).toList(),
                Path.of(message.text("python")),
                message.text("python_version"),
                message.texts("python_names"));
    }

    private interface Attempt<T> {
        T run() throws IOException;
    }

    private static Patience newPatience() {
        return new Patience(RESTART_PATIENCE, System::nanoTime);
    }

    /** Gives systemd, or whatever starts the launcher, a moment to do so. */
    private static <T> T whenListening(Path socket, Patience patience, Attempt<T> attempt) {
        while (true) {
            try {
                T answer = attempt.run();
                patience.renew();
                return answer;
            } catch (IOException error) {
                if (!patience.outlastsFailure()) {
                    throw new RunnerException(
                            Reason.OUTAGE,
                            "no launcher answers at %s (%s); start `slotrun launcher` as root, with this user as its --service-user"
                                    .formatted(socket, IoErrors.describe(error)),
                            error);
                }
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(50));
            }
        }
    }

    /** A place that a slot could reach even without mounts, and that only this user can write. */
    @TrustedPaths(OWN)
    public static Path runBaseOf(int uid) throws IOException {
        String runtime = Objects.toString(System.getenv("XDG_RUNTIME_DIR"), "");
        Path preferred = Path.of(uid == 0 || !runtime.startsWith("/") ? "/run" : runtime);
        return Files.isWritable(preferred)
                ? preferred.toRealPath().resolve("slotrun")
                : Path.of(System.getProperty("java.io.tmpdir")).toRealPath().resolve("slotrun-" + uid);
    }
}
