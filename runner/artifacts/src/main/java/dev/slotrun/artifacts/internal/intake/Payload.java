package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.exc.StreamConstraintsException;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.internal.catalog.Resolved;
import dev.slotrun.artifacts.internal.catalog.StoredFile;
import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.artifacts.internal.store.Holdings;
import dev.slotrun.base.Budget;
import dev.slotrun.base.StrictJson;
import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.FileTree;
import dev.slotrun.staging.PlainPaths;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Unpacks a lone file as agentenv does for an agent. An archive gives its {@code root/<path>} members. Then its
 * {@code data.json}, or a bare JSON file, gives {@code files:[{path, content, encoding}]} for the paths that are free.
 */
@TrustedPaths(OWN)
public final class Payload implements Members {
    private static final String ROOT = "root/";
    private static final String LISTING = "data.json";
    private static final int HEAP_A_FILE = 512;

    /** The decoder passes over these, so URL-safe base64 would give other bytes. */
    private static final Pattern NOT_BASE64 = Pattern.compile("[^A-Za-z0-9+/=\\s]");

    /** The parser's buffer, the string, and its bytes. */
    private static final int HEAP_A_CHARACTER = 6;

    private static final int LONGEST_TEXT = (int) Math.min(1 << 29, Budget.HEAP.largest() / 2 / HEAP_A_CHARACTER);
    private static final JsonFactory JSON = JsonFactory.builder()
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxStringLength(LONGEST_TEXT)
                    .build())
            .disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
            .build();

    private final Resolved artifact;
    private final Intake intake;
    private final Pack pack;
    private final Bounds limits;
    private final NavigableMap<String, FileTree.File> files = new TreeMap<>(PlainPaths.ORDER);
    private FileTree.@Nullable File listing;
    private boolean listed;
    private long bytes;
    private long entries;
    private long pathLength;

    private Payload(Resolved artifact, Intake intake, Pack pack, Bounds limits) {
        this.artifact = artifact;
        this.intake = intake;
        this.pack = pack;
        this.limits = limits;
    }

    /** The tree can be read until this thread's {@link Tab} closes or, without one, for as long as it is reachable. */
    public static FileTree unpack(Resolved artifact, Holdings holdings, Bounds limits) throws IOException {
        if (!artifact.isOneFile()) {
            throw Refusals.invalid(
                    "%s holds files by path, and only a lone file unpacks; load it as it is".formatted(artifact.ref()));
        }
        try (Intake intake = new Intake(holdings, limits, Progress.NONE)) {
            Pack pack = new Pack(intake.newPath());
            try {
                FileTree tree = new Payload(artifact, intake, pack, limits).read();
                if (Tab.isOpen()) {
                    Tab.atEnd(pack::close);
                }
                return tree;
            } catch (IOException | RuntimeException failure) {
                pack.close();
                throw failure;
            }
        }
    }

    private FileTree read() throws IOException {
        StoredFile lone = artifact.files.firstEntry().getValue();
        try (InputStream content = lone.open()) {
            ArchiveReader archive = new ArchiveReader(content, intake, limits);
            if (archive.packing == Packing.NONE) {
                listing = lone;
            } else {
                archive.read(this);
            }
        } catch (ArchiveReader.Unreadable problem) {
            throw invalid(String.valueOf(problem.getMessage()));
        }
        if (listing != null) {
            readListing(listing);
        }
        if (files.isEmpty() && !listed) {
            throw invalid("it has no members below root/ and no list named files; load it as it is");
        }
        List<String> problems = PlainPaths.problems(files.keySet());
        if (!problems.isEmpty()) {
            throw invalid(problems.getFirst());
        }
        return new FileTree(files.values(), false);
    }

    @Override
    public void addFile(String name, InputStream content, long size, boolean executable) throws IOException {
        String member = tidy(name);
        if (isBelowRoot(member)) {
            add(member.substring(ROOT.length()), content, executable);
        } else if (member.equals(LISTING)) {
            listing = pack.add(member, content, false, this::count);
        }
    }

    @Override
    public void addFolder(String name) {
        // As in any artifact, a folder is there only for its files.
    }

    @Override
    public void addSymbolicLink(String name, String target) {
        refuse(name, "is a link; pack the file itself");
    }

    @Override
    public void addHardLink(String name, String target) {
        addSymbolicLink(name, target);
    }

    private static boolean isBelowRoot(String member) {
        return member.startsWith(ROOT) && !FolderRules.isFromFinder(member);
    }

    @Override
    public void refuse(String name, String problem) {
        String member = tidy(name);
        if (isBelowRoot(member) || member.equals(LISTING)) {
            throw invalid(PlainPaths.quote(name) + " " + problem);
        }
    }

    private void readListing(FileTree.File json) throws IOException {
        // What the listing gives takes the place of its own bytes in the count.
        bytes = files.values().stream().mapToLong(FileTree.File::size).sum();
        long heap = HEAP_A_CHARACTER * Math.min(json.size(), LONGEST_TEXT);
        Tab.add(heap);
        try (InputStream content = json.open();
                JsonParser in = JSON.createParser(content)) {
            boolean isObject = in.nextToken() == JsonToken.START_OBJECT;
            for (String key; isObject && (key = in.nextFieldName()) != null; in.skipChildren()) {
                if (in.nextToken() != JsonToken.VALUE_NULL && key.equals("files")) {
                    readEntries(in);
                }
            }
        } catch (StreamConstraintsException _) {
            throw new ArtifactException(
                    Reason.TOO_LARGE,
                    "%s cannot be unpacked: its JSON is too deep, or has a text of over %d characters; put large files below root/ in a zip"
                            .formatted(artifact.ref(), LONGEST_TEXT));
        } catch (JsonProcessingException error) {
            throw invalid("%s is neither an archive nor JSON (%s); mend it, or load it as it is"
                    .formatted(
                            PlainPaths.quote(json.path()),
                            StrictJson.explain(error).getMessage()));
        } finally {
            Tab.subtract(heap);
        }
    }

    private void readEntries(JsonParser in) throws IOException {
        listed = true;
        require(in, in.currentToken() == JsonToken.START_ARRAY);
        while (in.nextToken() != JsonToken.END_ARRAY) {
            require(in, in.currentToken() == JsonToken.START_OBJECT);
            Map<String, String> entry = new HashMap<>();
            for (String key; (key = in.nextFieldName()) != null; in.skipChildren()) {
                if (in.nextToken() != JsonToken.VALUE_NULL
                        && List.of("path", "content", "encoding").contains(key)) {
                    require(in, in.currentToken() == JsonToken.VALUE_STRING);
                    entry.put(key, in.getText());
                }
            }
            String given = entry.getOrDefault("path", "");
            String path = tidy(given);
            if (!given.isEmpty() && !isTaken(path)) {
                String text = entry.getOrDefault("content", "");
                byte[] content = "base64".equals(entry.get("encoding")) ? decode(path, text) : text.getBytes(UTF_8);
                add(path, new ByteArrayInputStream(content), false);
            }
        }
    }

    /** By a file or a folder. */
    private boolean isTaken(String path) {
        String below = files.ceilingKey(path + "/");
        return files.containsKey(path) || (below != null && below.startsWith(path + "/"));
    }

    private byte[] decode(String path, String base64) {
        try {
            if (!NOT_BASE64.matcher(base64).find()) {
                return Base64.getMimeDecoder().decode(base64);
            }
        } catch (IllegalArgumentException _) {
            // Refused below, like any other.
        }
        throw invalid(
                "the content of %s is not base64; encode it again, with + and /".formatted(PlainPaths.quote(path)));
    }

    private void add(String path, InputStream content, boolean executable) throws IOException {
        PlainPaths.problem(path).ifPresent(problem -> {
            throw invalid(PlainPaths.quote(path) + " " + problem);
        });
        limits.requireFiles(files.size() + 1L);
        for (String own = path; !own.isEmpty() && !isTaken(own); own = PlainPaths.parent(own)) {
            limits.requireEntries(++entries);
            pathLength += own.length();
            limits.requirePathLength(pathLength);
            Tab.add(HEAP_A_FILE + 4L * own.length());
        }
        files.put(path, pack.add(path, content, executable, this::count));
    }

    private void count(long more) {
        bytes = limits.addBytes(bytes, more);
        intake.takeRoom(more);
    }

    /** A backslash is a slash, and empty and {@code .} segments go. */
    private static String tidy(String path) {
        return Arrays.stream(path.split("[/\\\\]", -1))
                .filter(name -> !name.isEmpty() && !name.equals("."))
                .collect(Collectors.joining("/"));
    }

    private void require(JsonParser in, boolean rightShape) {
        if (!rightShape) {
            throw invalid(
                    "the value at %s has the wrong type; write files as [{\"path\":\"a.txt\",\"content\":\"text\"}]"
                            .formatted(PlainPaths.quote(
                                    in.getParsingContext().pathAsPointer().toString())));
        }
    }

    private ArtifactException invalid(String problem) {
        return Refusals.invalid(artifact.ref() + " cannot be unpacked: " + problem);
    }
}
