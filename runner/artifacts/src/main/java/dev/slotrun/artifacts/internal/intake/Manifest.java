package dev.slotrun.artifacts.internal.intake;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.dataformat.toml.TomlMapper;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.internal.model.Document;
import dev.slotrun.base.StrictJson;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A folder's {@code artifact.toml}. */
public record Manifest(
        String type,
        @Nullable String id,
        @Nullable String environmentName,
        @Nullable String description,
        @Nullable ArtifactRef file,
        List<ArtifactRef> environmentArtifacts,
        boolean keepsMacFiles) {

    public static final String NAME = "artifact.toml";
    static final Manifest ABSENT = new Manifest(Document.ENVIRONMENT, null, null, null);

    private static final int MAX_BYTES = 1 << 16;
    private static final String KEEP_MAC_FILES = "keep_mac_files";

    /** One that names nothing in the store. */
    Manifest(String type, @Nullable String id, @Nullable String environmentName, @Nullable String description) {
        this(type, id, environmentName, description, null, List.of(), false);
    }

    Manifest keepingMacFiles() {
        return new Manifest(type, id, environmentName, description, file, environmentArtifacts, true);
    }

    /** Adds what is wrong to the problems, and answers with what could be read. */
    @TrustedPaths({CALLERS, OWN})
    static Manifest read(Path file, List<String> problems) throws IOException {
        byte[] bytes;
        try (InputStream in = Files.newInputStream(file)) {
            bytes = in.readNBytes(MAX_BYTES + 1);
        }
        List<String> own = new ArrayList<>();
        Manifest manifest = ABSENT;
        try {
            if (bytes.length > MAX_BYTES) {
                own.add("it is larger than " + MAX_BYTES + " bytes; shorten it");
            } else {
                String text = UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString();
                manifest = of(new TomlMapper().readTree(Text.withoutBom(text)), own);
            }
        } catch (CharacterCodingException _) {
            own.add("it is not UTF-8; save it as UTF-8");
        } catch (JsonProcessingException error) {
            own.add(StrictJson.explain(error).getMessage() + "; write lines such as id = \"mail\"");
        }
        own.forEach(problem -> problems.add(NAME + ": " + problem));
        return manifest;
    }

    public byte[] toToml() {
        TomlMapper toml = new TomlMapper();
        ObjectNode table = toml.createObjectNode()
                .put("type", type)
                .put("id", id)
                .put("environment_name", environmentName)
                .put("description", description)
                .put(KEEP_MAC_FILES, keepsMacFiles ? Boolean.TRUE : null);
        try {
            return toml.writeValueAsString(table.removeNulls()).getBytes(UTF_8);
        } catch (JsonProcessingException impossible) {
            throw new UncheckedIOException(impossible);
        }
    }

    private static Manifest of(JsonNode table, List<String> problems) {
        String given = text(table, "type", problems);
        String type = given == null ? Document.ENVIRONMENT : given;
        List<String> keys = switch (type) {
            case Document.ENVIRONMENT -> List.of("type", "id", "environment_name", "description", "file");
            case Document.FILE -> List.of("type", "id", "description");
            case Document.UNIVERSE -> List.of("type", "id", "environment_artifacts");
            case Document.FILE_SET -> List.of("type", "id");
            default -> List.of();
        };
        if (keys.isEmpty()) {
            problems.add("the type %s is unknown; use environment, environment_universe, file or file_artifact_universe"
                    .formatted(PlainPaths.quote(type)));
            return ABSENT;
        }
        for (var property : table.properties()) {
            if (property.getKey().equals(KEEP_MAC_FILES)) {
                if (!property.getValue().isBoolean()) {
                    problems.add(KEEP_MAC_FILES + " is not true or false; write it with no quotes");
                }
            } else if (!keys.contains(property.getKey())) {
                problems.add("the key %s does not apply; the type %s takes %s"
                        .formatted(PlainPaths.quote(property.getKey()), type, String.join(", ", keys)));
            }
        }
        String name = text(table, "environment_name", problems);
        if (name != null) {
            PlainPaths.problem(name)
                    .ifPresent(problem -> problems.add("environment_name " + PlainPaths.quote(name) + " " + problem));
        }
        String file = text(table, "file", problems);
        return new Manifest(
                type,
                text(table, "id", problems),
                name,
                text(table, "description", problems),
                file == null ? null : ref(file, problems).orElse(null),
                refs(table.path("environment_artifacts"), problems),
                table.path(KEEP_MAC_FILES).booleanValue());
    }

    private static @Nullable String text(JsonNode table, String key, List<String> problems) {
        if (table.has(key) && !table.get(key).isTextual()) {
            problems.add(key + " is not a string; put it in quotes");
        }
        return table.path(key).textValue();
    }

    private static List<ArtifactRef> refs(JsonNode list, List<String> problems) {
        List<ArtifactRef> refs = new ArrayList<>();
        if (!list.isMissingNode() && !(list.isArray() && list.valueStream().allMatch(JsonNode::isTextual))) {
            problems.add("environment_artifacts is not a list of strings; write it as [\"mail:2\"]");
            return refs;
        }
        for (JsonNode ref : list) {
            ref(ref.textValue(), problems).ifPresent(refs::add);
        }
        return refs;
    }

    private static Optional<ArtifactRef> ref(String text, List<String> problems) {
        try {
            return Optional.of(ArtifactRef.parse(text));
        } catch (ArtifactException error) {
            problems.add(String.valueOf(error.getMessage()));
            return Optional.empty();
        }
    }
}
