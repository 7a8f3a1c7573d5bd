package dev.slotrun.artifacts.internal.model;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParseException;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Documents as JSON. Streamed, since a version may hold tens of thousands and every load reads them. */
final class DocumentJson {
    private final JsonParser in;
    private String id = "";
    private int version;
    private String type = "";
    private @Nullable String description;
    private @Nullable String filename;
    private String contentType = "application/octet-stream";
    private String sha256 = "";
    private long size = -1;
    private boolean executable;
    private @Nullable String name;
    private @Nullable ArtifactRef file;
    private @Nullable String legacyFile;
    private @Nullable SortedMap<String, ArtifactRef> files;
    private @Nullable List<ArtifactRef> environments;
    private @Nullable List<ArtifactRef> legacyEnvironments;
    private @Nullable SortedMap<String, ArtifactRef> metadata;
    private Map<String, String> legacyMetadata = Map.of();
    private Map<String, String> legacyFiles = Map.of();

    private DocumentJson(JsonParser in) {
        this.in = in;
    }

    static void write(Document document, JsonGenerator out) throws IOException {
        out.writeStartObject();
        out.writeStringField("id", document.ref().id());
        out.writeNumberField("version", document.ref().version());
        out.writeStringField("type", document.type());
        switch (document) {
            case Document.File file -> {
                out.writeStringField("description", file.description());
                out.writeStringField("filename", file.filename());
                out.writeStringField("content_type", file.contentType());
                out.writeNumberField("size", file.blob().size());
                out.writeStringField("sha256", file.blob().sha256());
                out.writeBooleanField("executable", file.blob().executable());
            }
            case Document.OneFile environment -> {
                writeName(environment.name(), out);
                out.writeFieldName("file_artifact_ref");
                writeRef(environment.file(), out);
            }
            case Document.Collection environment -> {
                writeName(environment.name(), out);
                writeRefs("file_artifact_refs", environment.files(), out);
            }
            case Document.Universe universe -> {
                for (String key : List.of("service_artifact_refs", "environment_artifact_refs")) {
                    out.writeArrayFieldStart(key);
                    for (ArtifactRef environment : universe.environments()) {
                        writeRef(environment, out);
                    }
                    out.writeEndArray();
                }
                if (!universe.metadata().isEmpty()) {
                    writeRefs("metadata_refs", universe.metadata(), out);
                }
            }
            case Document.FileSet set -> {
                writeRefs("file_artifact_refs", set.files(), out);
                out.writeObjectFieldStart("file_artifact_ids");
                for (var file : set.files().entrySet()) {
                    out.writeStringField(file.getKey(), file.getValue().id());
                }
                out.writeEndObject();
            }
        }
        out.writeEndObject();
    }

    /** Reads the object that the parser has just entered. Unknown keys are ignored, and null stands for absent. */
    static Document read(JsonParser in) throws IOException {
        DocumentJson fields = new DocumentJson(in);
        expect(in, JsonToken.START_OBJECT);
        for (String key; (key = in.nextFieldName()) != null; ) {
            if (in.nextToken() != JsonToken.VALUE_NULL) {
                fields.readField(key);
            }
        }
        return fields.toDocument();
    }

    static void expect(JsonParser in, JsonToken token) throws IOException {
        if (in.currentToken() != token) {
            throw new JsonParseException(
                    in,
                    "the value at '%s' has the wrong type"
                            .formatted(in.getParsingContext().pathAsPointer()));
        }
    }

    private void readField(String key) throws IOException {
        switch (key) {
            case "id" -> id = text();
            case "version" -> version = in.getIntValue();
            case "type" -> type = text();
            case "description" -> description = text();
            case "filename" -> filename = text();
            case "content_type" -> contentType = text();
            case "sha256" -> sha256 = text();
            case "size" -> size = in.getLongValue();
            case "executable" -> executable = in.getBooleanValue();
            case "environment_name" -> name = text();
            case "service_name" -> name = name == null ? text() : name;
            case "file_artifact_id" -> legacyFile = text();
            case "file_artifact_ref" -> file = ref();
            case "file_artifact_refs" -> files = refsByPath();
            case "service_artifact_refs", "environment_artifact_refs" -> environments = refs();
            case "metadata_refs" -> metadata = refsByPath();
            case "service_artifact_ids" -> legacyEnvironments = newestOfEach();
            case "metadata" -> legacyMetadata = texts();
            case "file_artifact_ids" -> legacyFiles = texts();
            default -> in.skipChildren();
        }
    }

    private Document toDocument() throws IOException {
        ArtifactRef ref = new ArtifactRef(id, version);
        return switch (type) {
            case Document.FILE -> {
                if (filename == null || size < 0 || !Blob.isDigest(sha256)) {
                    throw malformed(ref, "lacks its filename, size or sha256");
                }
                Blob blob = new Blob(sha256, size, executable);
                yield new Document.File(ref, description == null ? filename : description, filename, contentType, blob);
            }
            case Document.ENVIRONMENT -> toEnvironment(ref);
            case Document.UNIVERSE -> {
                List<ArtifactRef> members = environments != null ? environments : legacyEnvironments;
                if (members == null) {
                    throw malformed(
                            ref,
                            "has none of environment_artifact_refs, service_artifact_refs and service_artifact_ids");
                }
                yield new Document.Universe(ref, members, pinnedOrNewest(metadata, legacyMetadata));
            }
            case Document.FILE_SET -> {
                SortedMap<String, ArtifactRef> members = pinnedOrNewest(files, legacyFiles);
                if (members.isEmpty()) {
                    throw malformed(ref, "has neither file_artifact_refs nor file_artifact_ids");
                }
                yield new Document.FileSet(ref, members);
            }
            default -> throw malformed(ref, "has the unknown type " + PlainPaths.quote(type));
        };
    }

    private Document toEnvironment(ArtifactRef ref) throws IOException {
        if (name == null) {
            throw malformed(ref, "has neither environment_name nor service_name");
        } else if (file != null && files != null) {
            throw malformed(ref, "has both file_artifact_ref and file_artifact_refs");
        } else if (files != null) {
            return new Document.Collection(ref, name, files);
        } else if (file != null) {
            return new Document.OneFile(ref, name, file);
        } else if (legacyFile != null) {
            return new Document.OneFile(ref, name, new ArtifactRef(legacyFile, ArtifactRef.NEWEST));
        }
        throw malformed(ref, "has none of file_artifact_ref, file_artifact_refs and file_artifact_id");
    }

    private JsonParseException malformed(ArtifactRef ref, String problem) {
        return new JsonParseException(in, ref + " " + problem);
    }

    private String text() throws IOException {
        expect(in, JsonToken.VALUE_STRING);
        return in.getText();
    }

    private ArtifactRef ref() throws IOException {
        expect(in, JsonToken.START_OBJECT);
        String refId = "";
        int refVersion = ArtifactRef.NEWEST;
        for (String key; (key = in.nextFieldName()) != null; in.skipChildren()) {
            boolean given = in.nextToken() != JsonToken.VALUE_NULL;
            if (given && key.equals("id")) {
                refId = text();
            } else if (given && key.equals("version")) {
                refVersion = in.getIntValue();
            }
        }
        return new ArtifactRef(refId, refVersion);
    }

    private SortedMap<String, ArtifactRef> refsByPath() throws IOException {
        expect(in, JsonToken.START_OBJECT);
        SortedMap<String, ArtifactRef> refs = new TreeMap<>(PlainPaths.ORDER);
        for (String path; (path = in.nextFieldName()) != null; ) {
            in.nextToken();
            refs.put(path, ref());
        }
        return refs;
    }

    private List<ArtifactRef> refs() throws IOException {
        expect(in, JsonToken.START_ARRAY);
        List<ArtifactRef> refs = new ArrayList<>();
        while (in.nextToken() != JsonToken.END_ARRAY) {
            refs.add(ref());
        }
        return refs;
    }

    private List<ArtifactRef> newestOfEach() throws IOException {
        expect(in, JsonToken.START_ARRAY);
        List<ArtifactRef> refs = new ArrayList<>();
        while (in.nextToken() != JsonToken.END_ARRAY) {
            refs.add(new ArtifactRef(text(), ArtifactRef.NEWEST));
        }
        return refs;
    }

    /** An object's strings. Any other value is passed over, since another type may use the same key for anything. */
    private Map<String, String> texts() throws IOException {
        Map<String, String> texts = new HashMap<>();
        if (in.currentToken() == JsonToken.START_OBJECT) {
            for (String key; (key = in.nextFieldName()) != null; in.skipChildren()) {
                if (in.nextToken() == JsonToken.VALUE_STRING) {
                    texts.put(key, in.getText());
                }
            }
        }
        in.skipChildren();
        return texts;
    }

    private static SortedMap<String, ArtifactRef> pinnedOrNewest(
            @Nullable SortedMap<String, ArtifactRef> pinned, Map<String, String> ids) {
        if (pinned != null && !pinned.isEmpty()) {
            return pinned;
        }
        SortedMap<String, ArtifactRef> refs = new TreeMap<>(PlainPaths.ORDER);
        ids.forEach((key, id) -> refs.put(key, new ArtifactRef(id, ArtifactRef.NEWEST)));
        return refs;
    }

    private static void writeRefs(String key, SortedMap<String, ArtifactRef> refs, JsonGenerator out)
            throws IOException {
        out.writeObjectFieldStart(key);
        for (var ref : refs.entrySet()) {
            out.writeFieldName(ref.getKey());
            writeRef(ref.getValue(), out);
        }
        out.writeEndObject();
    }

    private static void writeName(String name, JsonGenerator out) throws IOException {
        out.writeStringField("service_name", name);
        out.writeStringField("environment_name", name);
    }

    private static void writeRef(ArtifactRef ref, JsonGenerator out) throws IOException {
        out.writeStartObject();
        out.writeStringField("id", ref.id());
        out.writeNumberField("version", ref.version());
        out.writeEndObject();
    }
}
