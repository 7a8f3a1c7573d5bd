package dev.slotrun.artifacts.internal.model;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import dev.slotrun.Json;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.base.StrictJson;
import dev.slotrun.base.Tab;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What one put stores: the artifact's document and those of all its parts. They are one object in the storage, so that
 * a put is all or nothing, and a load is one read.
 *
 * <pre>{"format":1,"documents":[the artifact's, then its parts'],"retired":{id:version},"retired_floor":0}</pre>
 *
 * <p>Format 2 has the same envelope, and is written only if a document has what a reader of format 1 would drop or
 * misread: a universe's metadata, or the type {@code file_artifact_universe}.
 *
 * <p>A put that may be repeated adds {@code "token"}, by which the repeat knows it.
 *
 * <p>A bare document, as an earlier tool wrote it, reads as a version with no parts of its own.
 */
public final class Version {
    private static final int FIRST_FORMAT = 1;
    private static final int FORMAT = 2;
    private static final JsonFactory JSON = JsonFactory.builder()
            .disable(JsonFactory.Feature.INTERN_FIELD_NAMES)
            .build();

    public final byte[] bytes;
    private final ArtifactRef ref;
    private final Map<String, Placed> documents = new HashMap<>();
    private final Map<String, Integer> retired = new LinkedHashMap<>();
    private int retiredFloor;
    private boolean bare;
    private @Nullable String token;

    private record Placed(Document document, int start, int end) {}

    private Version(ArtifactRef ref, byte[] bytes) {
        this.ref = ref;
        this.bytes = bytes;
    }

    public static byte[] write(List<Document> documents, Numbering.Retired retired, @Nullable String token)
            throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (JsonGenerator out = JSON.createGenerator(bytes)) {
            out.writeStartObject();
            out.writeNumberField("format", fitsFirstFormat(documents.getFirst()) ? FIRST_FORMAT : FORMAT);
            out.writeArrayFieldStart("documents");
            for (Document document : documents) {
                DocumentJson.write(document, out);
            }
            out.writeEndArray();
            out.writeObjectFieldStart("retired");
            for (var part : retired.versions().entrySet()) {
                out.writeNumberField(part.getKey(), part.getValue());
            }
            out.writeEndObject();
            out.writeNumberField("retired_floor", retired.floor());
            if (token != null) {
                out.writeStringField("token", token);
            }
            out.writeEndObject();
        }
        return bytes.toByteArray();
    }

    public static Version read(ArtifactRef ref, byte[] bytes) throws IOException {
        Version version = new Version(ref, bytes);
        try {
            version.readEnvelope();
            if (version.bare) {
                version.readBare();
            }
        } catch (JsonProcessingException error) {
            throw malformed(ref, StrictJson.explain(error).getMessage());
        } catch (ArtifactException error) {
            throw error.reason() == Reason.DAMAGED ? error : malformed(ref, error.getMessage());
        }
        if (version.find(ref).isEmpty()) {
            throw malformed(ref, "it describes another id or version");
        }
        return version;
    }

    public static ArtifactException malformed(ArtifactRef ref, @Nullable String problem) {
        return new ArtifactException(
                Reason.DAMAGED,
                "the stored document of %s is malformed: %s; restore it from a backup".formatted(ref, problem));
    }

    public Document document() {
        return find(ref).orElseThrow();
    }

    public Collection<Document> documents() {
        return documents.values().stream().map(Placed::document).toList();
    }

    /** The document that this version holds for an id, if it is the one asked for. */
    public Optional<Document> find(ArtifactRef wanted) {
        Placed placed = documents.get(wanted.id());
        return placed != null && (!wanted.isPinned() || placed.document().ref().version() == wanted.version())
                ? Optional.of(placed.document())
                : Optional.empty();
    }

    /** One of the documents exactly as it is stored. */
    public Json text(String id) {
        Placed placed = Optional.ofNullable(documents.get(id)).orElseThrow();
        Tab.addToFinish(2L * (placed.end() - placed.start()));
        return Json.parse(Arrays.copyOfRange(bytes, placed.start(), placed.end()));
    }

    public Numbering.Retired retired() {
        return new Numbering.Retired(retired, retiredFloor);
    }

    public boolean wasPutWith(String wanted) {
        return wanted.equals(token);
    }

    public boolean isBare() {
        return bare;
    }

    private static boolean fitsFirstFormat(Document document) {
        return switch (document) {
            case Document.File _, Document.OneFile _, Document.Collection _ -> true;
            case Document.Universe universe -> universe.metadata().isEmpty();
            case Document.FileSet _ -> false;
        };
    }

    private void readEnvelope() throws IOException {
        bare = true;
        try (JsonParser in = JSON.createParser(bytes)) {
            in.nextToken();
            DocumentJson.expect(in, JsonToken.START_OBJECT);
            for (String key; (key = in.nextFieldName()) != null; ) {
                in.nextToken();
                switch (key) {
                    case "format" -> requireKnownFormat(in.getIntValue());
                    case "documents" -> {
                        DocumentJson.expect(in, JsonToken.START_ARRAY);
                        while (in.nextToken() != JsonToken.END_ARRAY) {
                            readDocument(in);
                        }
                    }
                    case "retired" -> {
                        DocumentJson.expect(in, JsonToken.START_OBJECT);
                        for (String id; (id = in.nextFieldName()) != null; ) {
                            in.nextToken();
                            retired.put(id, in.getIntValue());
                        }
                    }
                    case "retired_floor" -> retiredFloor = in.getIntValue();
                    case "token" -> token = in.getValueAsString();
                    default -> in.skipChildren();
                }
            }
        }
    }

    private void requireKnownFormat(int format) {
        bare = false;
        if (format < FIRST_FORMAT || format > FORMAT) {
            throw new ArtifactException(
                    Reason.DAMAGED,
                    "%s is stored in format %d, and this release reads up to format %d; upgrade Slotrun"
                            .formatted(ref, format, FORMAT));
        }
    }

    private void readBare() throws IOException {
        try (JsonParser in = JSON.createParser(bytes)) {
            in.nextToken();
            readDocument(in);
        }
    }

    private void readDocument(JsonParser in) throws IOException {
        int start = (int) in.currentTokenLocation().getByteOffset();
        Document document = DocumentJson.read(in);
        int end = (int) in.currentLocation().getByteOffset();
        documents.put(document.ref().id(), new Placed(document, start, end));
    }
}
