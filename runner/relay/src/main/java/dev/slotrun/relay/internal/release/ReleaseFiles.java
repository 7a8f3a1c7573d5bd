package dev.slotrun.relay.internal.release;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.Descriptor;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Release;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** The stored form of a release: its hash, its {@code release.json}, and the check of a folder against them. */
public final class ReleaseFiles {
    static final String RECORD = "release.json";
    static final Comparator<String> BYTE_ORDER =
            Comparator.comparing(path -> path.getBytes(UTF_8), Arrays::compareUnsigned);

    /** Format 1 left every file open to every account, and it and 2 knew fewer rules for a Relay. */
    static final int FORMAT = 3;

    /** Publishing applies its own limits, which a release of format 1 may exceed. No path is deeper than this. */
    private static final UntrustedTree.Limits ANY_SIZE =
            new UntrustedTree.Limits(2048, Integer.MAX_VALUE, Long.MAX_VALUE);

    private ReleaseFiles() {}

    static void walk(Descriptor copy, UntrustedTree.Visitor visitor) throws IOException {
        new UntrustedTree(copy, ANY_SIZE, Reopener.NONE).walk(visitor);
    }

    static String hash(Path folder, List<String> files) throws IOException {
        MessageDigest digest = Sha256.newDigest();
        try (var out = new DigestOutputStream(OutputStream.nullOutputStream(), digest)) {
            for (String name : files.stream().sorted(BYTE_ORDER).toList()) {
                out.write((name + "\0").getBytes(UTF_8));
                try (InputStream in = Channels.newInputStream(Descriptor.read(folder.resolve(name)))) {
                    in.transferTo(out);
                }
                out.write(0);
            }
        }
        return Sha256.hex(digest);
    }

    /** Whether a folder holds the release and no more. Adds it, and all that is in it, to {@code seen}. */
    public static boolean isIntact(Path copy, Release release, List<Path> seen) throws IOException {
        List<String> files = new ArrayList<>();
        List<String> others = new ArrayList<>();
        try (Descriptor top = Descriptor.open(copy)) {
            if (!top.status().isFolder()) {
                return false;
            }
            seen.add(copy);
            walk(top, entry -> {
                seen.add(copy.resolve(entry.path()));
                if (!entry.status().isFolder() && !entry.path().equals(RECORD)) {
                    (entry.status().isFile() && entry.hasTextName() ? files : others).add(entry.path());
                }
                return true;
            });
        }
        files.sort(BYTE_ORDER);
        return others.isEmpty()
                && files.equals(release.files())
                && hash(copy, files).equals(release.hash());
    }

    /** Nothing if the path is missing or closed. */
    @TrustedPaths(LOOKS)
    public static Optional<FileTime> changeTime(Path path) {
        try {
            return Optional.of((FileTime) Files.getAttribute(path, "unix:ctime", NOFOLLOW_LINKS));
        } catch (IOException missing) {
            return Optional.empty();
        }
    }

    static byte[] toJson(Release release) {
        Map<String, Object> fields = release.fields();
        fields.put("format", release.format());
        if (!release.locks().isEmpty()) {
            fields.put("locks", release.locks());
        }
        return JsonText.write(fields);
    }

    /** Reads a {@code release.json}. AgentWorks writes them without a format. */
    static Release fromJson(byte[] json) throws IOException {
        Map<String, Object> fields = JsonText.readObject(json);
        if (!(fields.getOrDefault("format", 0) instanceof Integer format) || format > FORMAT) {
            throw new RelayException(
                    RelayException.Reason.STORAGE,
                    "a release has format %s, and this Slotrun knows formats up to %d; upgrade it"
                            .formatted(fields.get("format"), FORMAT));
        }
        return new Release(
                text(fields, "version"),
                text(fields, "source_workspace"),
                text(fields, "hash"),
                time(text(fields, "published_at")),
                texts(fields, "functions"),
                text(fields, "output_step_id"),
                texts(fields, "files").stream().sorted(BYTE_ORDER).toList(),
                format,
                locks(fields));
    }

    private static Map<String, String> locks(Map<String, Object> fields) {
        Map<String, String> locks = new TreeMap<>();
        if (fields.get("locks") instanceof Map<?, ?> stored) {
            stored.forEach((script, lock) -> locks.put(script.toString(), lock.toString()));
        }
        return locks;
    }

    private static String text(Map<String, Object> fields, String name) throws IOException {
        if (fields.get(name) instanceof String text) {
            return text;
        }
        throw new IOException(RECORD + " has no " + name);
    }

    private static List<String> texts(Map<String, Object> fields, String name) {
        return fields.get(name) instanceof List<?> items
                ? items.stream().map(String::valueOf).toList()
                : List.of();
    }

    private static Instant time(String text) throws IOException {
        try {
            return OffsetDateTime.parse(text).toInstant();
        } catch (DateTimeParseException error) {
            throw new IOException(RECORD + " has no valid published_at", error);
        }
    }
}
