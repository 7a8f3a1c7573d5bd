package dev.slotrun.relay.internal.release;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.base.FileStatus;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Sha256;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Release;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The stored form of a release: its hash, its {@code release.json}, and the check of a folder against them. */
public final class ReleaseFiles {
    static final String RECORD = "release.json";
    static final Comparator<String> BYTE_ORDER =
            Comparator.comparing(path -> path.getBytes(UTF_8), Arrays::compareUnsigned);

    /** Format 1 left every file open to every account, and knew fewer rules for a Relay. */
    static final int FORMAT = 2;

    private ReleaseFiles() {}

    public static String hash(Path folder, List<String> files) throws IOException {
        MessageDigest digest = Sha256.newDigest();
        try (var out = new DigestOutputStream(OutputStream.nullOutputStream(), digest)) {
            for (String name : files.stream().sorted(BYTE_ORDER).toList()) {
                out.write((name + "\0").getBytes(UTF_8));
                try (InputStream in = Files.newInputStream(folder.resolve(name), NOFOLLOW_LINKS)) {
                    in.transferTo(out);
                }
                out.write(0);
            }
        }
        return HexFormat.of().formatHex(digest.digest());
    }

    /** The SHA-256 of a text, in hex. */
    public static String hash(String text) {
        return Sha256.hex(text);
    }

    /** Those of the files that their owner may execute. The hash does not cover that. */
    static List<String> executables(Path folder, List<String> files) throws IOException {
        List<String> found = new ArrayList<>();
        for (String name : files) {
            if ((FileStatus.of(folder.resolve(name), NOFOLLOW_LINKS).mode() & 0100) != 0) {
                found.add(name);
            }
        }
        return found;
    }

    /** Refuses a folder in which a file was changed, removed, added or replaced by a link. */
    public static void verify(Path folder, Release release) throws IOException {
        List<String> found;
        try (Stream<Path> all = Files.walk(folder)) {
            found = all.filter(path -> !Files.isDirectory(path, NOFOLLOW_LINKS))
                    .map(path -> folder.relativize(path).toString())
                    .filter(name -> !name.equals(RECORD))
                    .sorted(BYTE_ORDER)
                    .toList();
        } catch (NoSuchFileException gone) {
            throw altered(release.version());
        }
        if (!found.equals(release.files())
                || !found.stream().allMatch(name -> Files.isRegularFile(folder.resolve(name), NOFOLLOW_LINKS))
                || !hash(folder, found).equals(release.hash())) {
            throw altered(release.version());
        }
    }

    /** The fields of {@code release.json}, which the API shows too. */
    public static Map<String, Object> fields(Release release) {
        return JsonText.object(
                "version", release.version(),
                "source_workspace", release.workspace(),
                "hash", release.hash(),
                "published_at", release.publishedAt(),
                "functions", release.functions(),
                "output_step_id", release.outputStepId(),
                "file_count", release.files().size(),
                "files", release.files());
    }

    public static byte[] toJson(Release release) {
        Map<String, Object> fields = fields(release);
        fields.put("format", release.format());
        if (!release.locks().isEmpty()) {
            fields.put("locks", release.locks());
        }
        return JsonText.write(fields);
    }

    /** Reads a {@code release.json}. AgentWorks writes them without a format. */
    public static Release fromJson(byte[] json) throws IOException {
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

    static RelayException altered(String version) {
        return new RelayException(
                RelayException.Reason.INVALID,
                "published Relay %s changed after publishing; restore it, or publish again".formatted(version));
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
