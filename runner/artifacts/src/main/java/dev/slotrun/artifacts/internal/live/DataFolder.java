package dev.slotrun.artifacts.internal.live;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.artifacts.ArtifactFile;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.commons.io.function.IOConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Hands files over as copies in a folder that the servers have. They may write there too, so below it no link is
 * followed. A lone file stays, and a collection's folder goes.
 */
public final class DataFolder implements Handover {
    private static final int OPEN = 0755;
    private static final int READABLE = 0644;

    private final Path folder;
    private final String seenAs;
    private final Progress progress;
    private final byte[] buffer = Blob.newBuffer();
    private final List<String> temporary = new ArrayList<>();

    /** The folder that each environment's paths start at, as the servers see it. */
    private final Map<String, String> places = new HashMap<>();

    private @Nullable Descriptor top;

    public DataFolder(Path folder, String seenAs, Progress progress) {
        this.folder = folder;
        this.seenAs = seenAs;
        this.progress = progress;
    }

    @Override
    @TrustedPaths(CALLERS)
    public void prepare(List<Target> targets) throws IOException {
        if (!Files.isDirectory(folder)) {
            throw Refusals.invalid(PlainPaths.quote(folder.toString())
                    + " is not a folder; give the one that the server reads its data from");
        }
        Descriptor root = Descriptor.openFolder(folder.toRealPath());
        top = root;
        List<Seed> seeds = targets.stream().map(Target::seed).toList();
        progress.begin("Copying", seeds.stream().mapToLong(Seed::size).sum());
        for (Seed seed : seeds) {
            String draft = ".agentenv-load-" + HexFormat.of().toHexDigits(new SecureRandom().nextInt());
            temporary.add(draft);
            for (var file : seed.files().entrySet()) {
                copy(file.getValue(), root, draft + "/" + file.getKey());
            }
            String place = !seed.isOneFile() ? draft : sharesItsFilename(seed, seeds) ? seed.name() : "";
            if (seed.isOneFile()) {
                String filename = seed.files().firstKey();
                try (Descriptor from = root.folder(draft)) {
                    within(root, place, to -> from.rename(filename, to, filename));
                }
            }
            places.put(seed.name(), seenAs + (place.isEmpty() ? "" : "/" + place));
        }
    }

    @Override
    public Map<String, String> uris(Target target, Duration validFor) {
        Map<String, String> uris = new HashMap<>();
        for (String path : target.seed().files().keySet()) {
            // Servers open the path without decoding it, so only what would cut or change it is encoded.
            String encoded = seen(target.seed(), path)
                    .replace("%", "%25")
                    .replace("#", "%23")
                    .replace("?", "%3F");
            uris.put(path, "file://" + encoded);
        }
        return uris;
    }

    @Override
    public String pathOfLoneFile(Seed seed) {
        return seen(seed, seed.files().firstKey());
    }

    @Override
    public boolean servesBytes() {
        return false;
    }

    @Override
    public void close() throws IOException {
        boolean interrupted = Thread.interrupted(); // a load that was stopped cleans up too
        try (Descriptor root = top) {
            for (String name : temporary) {
                UntrustedTree.remove(Objects.requireNonNull(root), name, Reopener.NONE);
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private String seen(Seed seed, String path) {
        return places.get(seed.name()) + "/" + path;
    }

    /** Then each goes into a folder of its environment's name, or one server would load another's data. */
    private static boolean sharesItsFilename(Seed seed, List<Seed> all) {
        return all.stream()
                        .filter(other -> other.isOneFile()
                                && other.files().containsKey(seed.files().firstKey()))
                        .count()
                > 1;
    }

    private void copy(ArtifactFile file, Descriptor root, String path) throws IOException {
        within(root, PlainPaths.parent(path), parent -> {
            try (InputStream in = file.open();
                    OutputStream out = Channels.newOutputStream(
                            parent.create(PlainPaths.name(path), file.executable() ? OPEN : READABLE))) {
                for (int length; (length = in.read(buffer)) >= 0; ) {
                    out.write(buffer, 0, length);
                    progress.advance(length);
                }
            }
        });
    }

    /** Makes the folders of a path, and acts on the last. */
    private static void within(Descriptor folder, String path, IOConsumer<Descriptor> action) throws IOException {
        if (path.isEmpty()) {
            action.accept(folder);
            return;
        }
        String[] firstAndRest = path.split("/", 2);
        try (Descriptor child = folder.makeFolder(firstAndRest[0], OPEN)) {
            within(child, firstAndRest.length == 1 ? "" : firstAndRest[1], action);
        }
    }
}
