package dev.slotrun.artifacts.internal.catalog;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.Artifacts;
import dev.slotrun.artifacts.internal.model.Document;
import dev.slotrun.artifacts.internal.model.Ids;
import dev.slotrun.artifacts.internal.model.Layout;
import dev.slotrun.artifacts.internal.model.Numbering;
import dev.slotrun.artifacts.internal.model.Version;
import dev.slotrun.artifacts.internal.store.Holdings;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.Tab;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongConsumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One user's documents in a storage, under the keys {@code <id>/<version>.json}. */
public final class Catalog {
    private static final Pattern VERSION_NAME = Pattern.compile("[1-9][0-9]{0,8}\\.json");
    private static final Pattern DELETED_NAME = Pattern.compile("[1-9][0-9]{0,8}\\.deleted");
    private static final int MAX_NAME = 255;
    private static final int MAX_IDS_SHOWN = 20;
    /** A document's bytes, what they parse to, and the parameters of a load. */
    private static final int HEAP_A_STORED_BYTE = 4;
    /** The documents of a new version, and their bytes. */
    private static final int HEAP_A_NEW_FILE = 1536;

    final Holdings holdings;

    /** A document, and the version that holds it. */
    record Found(Document document, Version version) {}

    public Catalog(Holdings holdings) {
        this.holdings = holdings;
    }

    public List<String> ids() throws IOException {
        return holdings.list("").stream()
                .map(Ids::fromKey)
                .sorted(PlainPaths.ORDER)
                .toList();
    }

    /** The versions stored under an id's own key, oldest first. */
    List<Integer> versions(String id) throws IOException {
        return numbers(namesOf(id), VERSION_NAME);
    }

    private List<String> namesOf(String id) throws IOException {
        return Ids.key(id).length() > MAX_NAME ? List.of() : holdings.list(Ids.key(id));
    }

    private static List<Integer> numbers(List<String> names, Pattern kind) {
        return names.stream()
                .filter(kind.asMatchPredicate())
                .map(name -> Integer.valueOf(name.substring(0, name.indexOf('.'))))
                .sorted()
                .toList();
    }

    /** The newest version under an id's own key. */
    public Optional<ArtifactRef> newest(String id) throws IOException {
        List<Integer> versions = versions(id);
        return versions.isEmpty() ? Optional.empty() : Optional.of(new ArtifactRef(id, versions.getLast()));
    }

    /** Of the stored version, or 0. */
    long size(ArtifactRef ref) throws IOException {
        return Ids.key(ref.id()).length() > MAX_NAME ? 0 : holdings.sizeOfDocument(key(ref));
    }

    /** Adds to the thread's {@link Tab} all that the version will take once it is parsed. */
    Optional<byte[]> bytes(ArtifactRef ref) throws IOException {
        long expected = size(ref);
        Tab.add(HEAP_A_STORED_BYTE * expected);
        Optional<byte[]> stored =
                Ids.key(ref.id()).length() > MAX_NAME ? Optional.empty() : holdings.readDocument(key(ref));
        stored.ifPresent(bytes -> Tab.add(HEAP_A_STORED_BYTE * Math.max(0, bytes.length - expected)));
        return stored;
    }

    public Version read(ArtifactRef ref) throws IOException {
        return Version.read(ref, bytes(ref).orElseThrow(() -> new IOException(ref + " has vanished")));
    }

    /** Finds an artifact or a part of one. */
    Found find(ArtifactRef ref) throws IOException {
        Optional<Found> found = Ids.isDerived(ref.id()) ? findPart(ref) : Optional.empty();
        if (found.isPresent()) {
            return found.get();
        }
        ArtifactRef pinned = ref.isPinned() ? ref : newest(ref.id()).orElse(ref);
        Optional<byte[]> bytes = pinned.isPinned() ? bytes(pinned) : Optional.empty();
        if (bytes.isEmpty()) {
            throw notFound(ref);
        }
        Version version = Version.read(pinned, bytes.get());
        return new Found(version.document(), version);
    }

    /**
     * Stores a layout as the id's next version. Whoever loses a race for a number takes the one after it.
     *
     * @param reuse whether to answer with the newest version if it is the same
     * @param token if a version was put with it and is the same, that is the answer
     * @param beforeAdding hears the size of a new document, and may refuse it
     */
    public Artifacts.Put put(
            String id,
            Layout layout,
            Map<String, Path> blobs,
            boolean reuse,
            @Nullable String token,
            LongConsumer beforeAdding)
            throws IOException {
        Tab.addToFinish(HEAP_A_NEW_FILE * layout.fileCount());
        String digest = token == null ? null : Sha256.hex(token);
        Optional<Artifacts.Put> put = digest == null ? Optional.empty() : findRepeated(id, layout, digest);
        while (put.isEmpty()) {
            put = Tab.briefly(() -> tryPut(id, layout, blobs, reuse, digest, beforeAdding));
        }
        return put.get();
    }

    private Optional<Artifacts.Put> tryPut(
            String id,
            Layout layout,
            Map<String, Path> blobs,
            boolean reuse,
            @Nullable String token,
            LongConsumer beforeAdding)
            throws IOException {
        List<String> names = namesOf(id);
        Optional<ArtifactRef> newest =
                numbers(names, VERSION_NAME).reversed().stream().findFirst().map(number -> new ArtifactRef(id, number));
        Optional<Version> previous = newest.isPresent() ? Optional.of(read(newest.get())) : Optional.empty();
        if (reuse && previous.isPresent() && isSame(previous.get(), layout)) {
            // The key is taken, so this only mends content that was damaged or lost.
            holdings.putIfAbsent(key(newest.orElseThrow()), previous.get().bytes, blobs);
            return Optional.of(new Artifacts.Put(newest.orElseThrow(), false));
        }
        int last = newest.map(ArtifactRef::version).orElse(0);
        int lastDeleted =
                numbers(names, DELETED_NAME).reversed().stream().findFirst().orElse(0);
        ArtifactRef next = new ArtifactRef(id, Math.max(last, lastDeleted) + 1);
        Numbering numbering = lastDeleted > last
                ? new Numbering(
                        List.of(), new Numbering.Retired(Map.of(), partsFloor(new ArtifactRef(id, lastDeleted))))
                : previous.isPresent() ? after(previous.get()) : new Numbering(List.of(), Numbering.Retired.NONE);
        List<Document> documents = new ArrayList<>(List.of(numbering.describe(next, layout)));
        documents.addAll(numbering.parts());
        byte[] bytes = Version.write(documents, numbering.retired(id), token);
        beforeAdding.accept(bytes.length);
        return holdings.putIfAbsent(key(next), bytes, blobs)
                ? Optional.of(new Artifacts.Put(next, true))
                : Optional.empty();
    }

    /** A token's first put notes the newest version beforehand, so that a repeat reads only those that came after. */
    private Optional<Artifacts.Put> findRepeated(String id, Layout layout, String token) throws IOException {
        String noteKey = Ids.key(id) + "/before-" + token;
        int newest = newest(id).map(ArtifactRef::version).orElse(0);
        if (holdings.putIfAbsent(noteKey, Integer.toString(newest).getBytes(UTF_8), Map.of())) {
            return Optional.empty();
        }
        int before = Integer.parseInt(new String(holdings.readDocument(noteKey).orElseThrow(), UTF_8));
        for (int number :
                versions(id).stream().filter(stored -> stored > before).toList()) {
            ArtifactRef ref = new ArtifactRef(id, number);
            if (Tab.briefly(() -> {
                Version version = read(ref);
                return version.wasPutWith(token) && isSame(version, layout);
            })) {
                return Optional.of(new Artifacts.Put(ref, false));
            }
        }
        return Optional.empty();
    }

    /** Every version of every id. */
    List<ArtifactRef> all() throws IOException {
        List<ArtifactRef> refs = new ArrayList<>();
        for (String id : ids()) {
            versions(id).forEach(number -> refs.add(new ArtifactRef(id, number)));
        }
        return refs;
    }

    /** The blobs that the versions name, and what those and the documents take together. */
    public record Stock(Set<String> digests, long bytes) {}

    /** Throws rather than guesses if any document cannot be read. */
    public Stock stock() throws IOException {
        Map<String, Long> sizes = new HashMap<>();
        long documents = 0;
        for (ArtifactRef ref : all()) {
            documents += Tab.briefly(() -> {
                Optional<byte[]> unlessDeleted = bytes(ref);
                if (unlessDeleted.isPresent()) {
                    addBlobs(Version.read(ref, unlessDeleted.get()), sizes);
                }
                return unlessDeleted.map(bytes -> bytes.length).orElse(0);
            });
        }
        return new Stock(
                sizes.keySet(),
                documents + sizes.values().stream().mapToLong(Long::longValue).sum());
    }

    public Set<String> blobsInUse() throws IOException {
        // In this order, because a deletion sets a document aside before it takes it out of sight.
        Set<String> digests = new HashSet<>(stock().digests());
        Map<String, Long> ofDeleted = new HashMap<>();
        holdings.deletedAndInUse().forEach(version -> addBlobs(version, ofDeleted));
        digests.addAll(ofDeleted.keySet());
        return digests;
    }

    private static void addBlobs(Version version, Map<String, Long> sizes) {
        for (Document document : version.documents()) {
            if (document instanceof Document.File file) {
                sizes.put(file.blob().sha256(), file.blob().size());
            }
        }
    }

    /** Neither its number nor one of its parts' is ever given again, or a pinned load could get other files. */
    void delete(ArtifactRef ref) throws IOException {
        Optional<byte[]> stored = bytes(ref);
        if (stored.isEmpty()) {
            return;
        }
        List<String> names = namesOf(ref.id());
        List<Integer> marks = numbers(names, DELETED_NAME);
        if (Stream.concat(numbers(names, VERSION_NAME).stream(), marks.stream())
                .allMatch(number -> number <= ref.version())) {
            byte[] mark = JsonText.write(JsonText.object("format", 1, "parts", highestPart(ref, stored.get())));
            holdings.putIfAbsent(markOf(ref), mark, Map.of());
            for (int earlier : marks) {
                if (earlier < ref.version()) {
                    holdings.deleteNote(markOf(new ArtifactRef(ref.id(), earlier)));
                }
            }
        }
        holdings.delete(ref, key(ref), stored.get());
        if (versions(ref.id()).isEmpty()) {
            for (String note :
                    names.stream().filter(name -> name.startsWith("before-")).toList()) {
                holdings.deleteNote(Ids.key(ref.id()) + "/" + note);
            }
        }
    }

    private static int highestPart(ArtifactRef ref, byte[] stored) throws IOException {
        try {
            Version version = Version.read(ref, stored);
            return Stream.concat(
                            version.documents().stream().map(part -> part.ref().version()),
                            version.retired().versions().values().stream())
                    .reduce(version.retired().floor(), Math::max);
        } catch (ArtifactException damaged) {
            return ref.version();
        }
    }

    private int partsFloor(ArtifactRef deleted) throws IOException {
        Optional<byte[]> mark = holdings.readDocument(markOf(deleted));
        return mark.isPresent() && JsonText.readObject(mark.get()).get("parts") instanceof Integer floor
                ? floor
                : deleted.version();
    }

    private static String markOf(ArtifactRef deleted) {
        return Ids.key(deleted.id()) + "/" + deleted.version() + ".deleted";
    }

    private boolean isSame(Version previous, Layout layout) throws IOException {
        return after(previous).describe(previous.document().ref(), layout).equals(previous.document());
    }

    private Numbering after(Version previous) throws IOException {
        if (!previous.isBare()) {
            return new Numbering(previous.documents(), previous.retired());
        }
        // The parts of a bare document lie under keys of their own, and their versions are taken.
        Map<String, Integer> taken = new LinkedHashMap<>();
        for (String id : ids()) {
            if (Ids.isDerived(id)
                    && Ids.owner(id).equals(previous.document().ref().id())) {
                newest(id).ifPresent(part -> taken.put(id, part.version()));
            }
        }
        return new Numbering(List.of(), new Numbering.Retired(taken, 0));
    }

    private Optional<Found> findPart(ArtifactRef ref) throws IOException {
        String owner = Ids.owner(ref.id());
        for (int number : versions(owner).reversed()) {
            Version version = read(new ArtifactRef(owner, number));
            Optional<Document> part = version.find(ref);
            if (part.isPresent()) {
                return Optional.of(new Found(part.get(), version));
            }
            Tab.subtract((long) HEAP_A_STORED_BYTE * version.bytes.length);
        }
        return Optional.empty();
    }

    ArtifactException notFound(ArtifactRef ref) throws IOException {
        Optional<ArtifactRef> newest = newest(ref.id());
        if (newest.isPresent()) {
            return new ArtifactException(
                    Reason.NOT_FOUND,
                    "artifact %s has no version %d; its newest is %d"
                            .formatted(
                                    PlainPaths.quote(ref.id()),
                                    ref.version(),
                                    newest.get().version()));
        }
        List<String> ids = new ArrayList<>();
        for (String id : ids()) {
            if (ids.size() <= MAX_IDS_SHOWN && newest(id).isPresent()) {
                ids.add(id);
            }
        }
        String known = String.join(", ", ids.subList(0, Math.min(ids.size(), MAX_IDS_SHOWN)))
                + (ids.size() > MAX_IDS_SHOWN ? " and more" : "");
        return new ArtifactException(
                Reason.NOT_FOUND,
                "there is no artifact %s; %s"
                        .formatted(
                                PlainPaths.quote(ref.toString()),
                                ids.isEmpty() ? "this user has none yet" : "this user has " + known));
    }

    private static String key(ArtifactRef ref) {
        return Ids.key(ref.id()) + "/" + ref.version() + ".json";
    }
}
