package dev.slotrun.app.artifact;

import dev.slotrun.app.cli.Shutdown;
import dev.slotrun.app.cli.Values;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Delivery;
import dev.slotrun.artifacts.Downloads;
import dev.slotrun.artifacts.Loader;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.Servers;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags of {@code artifact load} and {@code artifact validate}. */
final class LoadOptions {
    private static final Pattern NAMED = Pattern.compile("(?!https?://)(.+?)=(.*)", Pattern.CASE_INSENSITIVE);
    private static final int SECONDS_TO_CLEAN_UP = 30;

    @Option(
            names = "--into",
            required = true,
            paramLabel = "[NAME=]URL",
            description =
                    "The server. For a universe, one NAME=URL for each environment, or one URL whose card has them all.")
    private List<String> into = new ArrayList<>();

    @Option(names = "--timeout", paramLabel = "SECONDS", description = "For each call. Default: 900 to 3600, by size.")
    private @Nullable String timeout;

    @Option(
            names = "--listen",
            paramLabel = "HOST:PORT",
            description = "Serve the signed URLs here. Default: a free port on the address that reaches the server.")
    private @Nullable String listen;

    @Option(
            names = "--public-url",
            paramLabel = "URL",
            description = "That port, as the server reaches it. Needs --listen.")
    private @Nullable String publicUrl;

    @Option(names = "--data-dir", paramLabel = "DIR", description = "Copy the files here, and send file URLs instead.")
    private @Nullable Path dataDir;

    @Option(names = "--seen-as", paramLabel = "PATH", description = "That folder as the server sees it, such as /data.")
    private @Nullable String seenAs;

    @Option(
            names = "--legacy",
            paramLabel = "mcp|website",
            description = "What a server without a card is. Needs --data-dir.")
    private Loader.@Nullable Legacy legacy;

    Servers servers() {
        if (into.size() == 1 && !NAMED.matcher(into.getFirst()).matches()) {
            return Servers.at(into.getFirst());
        }
        Map<String, String> urls = new LinkedHashMap<>();
        for (String typed : into) {
            Matcher named = NAMED.matcher(typed);
            if (!named.matches()) {
                throw new IllegalArgumentException("--into is given several times; write each as NAME=URL");
            } else if (urls.put(named.group(1), named.group(2)) != null) {
                throw new IllegalArgumentException("--into names " + named.group(1) + " twice; keep one");
            }
        }
        return Servers.byName(urls);
    }

    @Nullable
    Duration timeout() {
        return timeout == null ? null : Values.seconds("--timeout", timeout);
    }

    /** A signal stops the work, and gives it time to remove its copies. */
    <T> T run(ArtifactStore store, BiFunction<Loader, Progress, T> work) throws IOException {
        Thread worker = Thread.currentThread();
        CountDownLatch done = new CountDownLatch(1);
        try (Shutdown shutdown = new Shutdown()) {
            shutdown.closing(() -> {
                if (done.getCount() > 0) {
                    worker.interrupt();
                    boolean _ = done.await(SECONDS_TO_CLEAN_UP, TimeUnit.SECONDS);
                }
            });
            try (ProgressBar bar = ProgressBar.onStderr()) {
                return dataDir != null ? work.apply(new Loader(inFolder(dataDir)), bar) : serving(store, bar, work);
            } finally {
                done.countDown();
            }
        }
    }

    private Delivery inFolder(Path folder) {
        if (listen != null || publicUrl != null) {
            throw new IllegalArgumentException(
                    "--listen and --public-url are for signed URLs, and --data-dir sends file URLs; leave one out");
        }
        return Delivery.inFolder(folder, seenAs, legacy);
    }

    private <T> T serving(ArtifactStore store, Progress progress, BiFunction<Loader, Progress, T> work)
            throws IOException {
        if (seenAs != null || legacy != null) {
            throw new IllegalArgumentException(
                    (legacy != null ? "--legacy" : "--seen-as") + " needs --data-dir; add it");
        }
        Servers.Address address = listen == null ? null : Servers.Address.parse(listen);
        if (publicUrl != null && (address == null || address.port() == 0)) {
            // The server would be reset, and then get no file.
            throw new IllegalArgumentException(
                    "--public-url cannot lead to a port that is chosen at random; name its port, as in --listen 0.0.0.0:9000");
        }
        Downloads downloads = store.temporaryDownloads();
        try (DownloadPorts ports = new DownloadPorts(
                downloads, address, publicUrl == null ? null : Servers.Url.parse(publicUrl), progress)) {
            Delivery delivery = listen == null
                    ? Delivery.fromStorageOrSite(downloads, ports::urlFor)
                    : Delivery.fromSite(downloads, ports::urlFor);
            return work.apply(new Loader(delivery), progress);
        }
    }
}
