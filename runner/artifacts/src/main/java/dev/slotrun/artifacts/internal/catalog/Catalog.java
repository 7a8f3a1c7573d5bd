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
import dev.slotrun.base.Sha256;
import dev.slotrun.base.Tab;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** One user's documents in a storage, under the keys {@code <id>/<version>.json}. */
public final class Catalog {
    private static final Pattern VERSION_NAME = Pattern.compile("[1-9][0-9]{0,8}\\.json");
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
        return Ids.key(id).length() > MAX_NAME
                ? List.of()
                : holdings.list(Ids.key(id)).stream()
                        .filter(VERSION_NAME.asMatchPredicate())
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
     */
    public Artifacts.Put put(String id, Layout layout, Map<String, Path> blobs, boolean reuse, @Nullable String token)
            throws IOException {
        Tab.addToFinish(HEAP_A_NEW_FILE * layout.fileCount());
        String digest = token == null ? null : Sha256.hex(token);
        Optional<Artifacts.Put> put = digest == null ? Optional.empty() : findRepeated(id, layout, digest);
        while (put.isEmpty()) {
            put = Tab.briefly(() -> tryPut(id, layout, blobs, reuse, digest));
        }
        return put.get();
    }

    private Optional<Artifacts.Put> tryPut(
            String id, Layout layout, Map<String, Path> blobs, boolean reuse, @Nullable String token)
            throws IOException {
        Optional<ArtifactRef> newest = newest(id);
        Optional<Version> previous = newest.isPresent() ? Optional.of(read(newest.get())) : Optional.empty();
        if (reuse && previous.isPresent() && isSame(previous.get(), layout)) {
            // The key is taken, so this only mends content that was damaged or lost.
            holdings.putIfAbsent(key(newest.orElseThrow()), previous.get().bytes, blobs);
            return Optional.of(new Artifacts.Put(newest.orElseThrow(), false));
        }
        ArtifactRef next = new ArtifactRef(id, newest.map(ArtifactRef::version).orElse(0) + 1);
        Numbering numbering =
                previous.isPresent() ? after(previous.get()) : new Numbering(List.of(), Numbering.Retired.NONE);
        List<Document> documents = new ArrayList<>(List.of(numbering.describe(next, layout)));
        documents.addAll(numbering.parts());
        byte[] bytes = Version.write(documents, numbering.retired(id), token);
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
        for (int number = before + 1; number <= newest; number++) {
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

    /** Throws rather than guesses if any document cannot be read. */
    public Set<String> blobsInUse() throws IOException {
        Set<String> digests = new HashSet<>();
        for (String id : ids()) {
            for (int version : versions(id)) {
                for (Document document :
                        Tab.briefly(() -> read(new ArtifactRef(id, version)).documents())) {
                    if (document instanceof Document.File file) {
                        digests.add(file.blob().sha256());
                    }
                }
            }
        }
        return digests;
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

    private ArtifactException notFound(ArtifactRef ref) throws IOException {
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
        List<String> ids = ids();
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
