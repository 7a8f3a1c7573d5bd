package dev.slotrun.internal.packages;

import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.dataformat.toml.TomlMapper;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A script's PEP 723 block. */
public final class ScriptHeader {
    /** A constant, so that looking for it loads neither this class nor the TOML library. */
    public static final String OPENING = "# /// script";

    private static final String CLOSING = "# ///";
    private static final TomlMapper TOML = new TomlMapper();
    private static final Memo<JsonNode> PARSED = new Memo<>(256);

    private final Requirements wanted;
    private final Requirements.Origin origin;

    private ScriptHeader(Requirements wanted, Requirements.Origin origin) {
        this.wanted = wanted;
        this.origin = origin;
    }

    /** Adds what the header asks for, if there is one. {@code folder} is where its relative paths start. */
    public static void read(String source, String name, @Nullable Path folder, String python, Requirements wanted) {
        ScriptHeader header = new ScriptHeader(wanted, new Requirements.Origin("the header of " + name, folder));
        // Only the lines up to the last one that opens or closes a block can matter.
        int end = source.indexOf('\n', source.lastIndexOf(CLOSING));
        String block = header.block(Requirements.lines(end < 0 ? source : source.substring(0, end)));
        if (block != null) {
            header.apply(header.parse(block), python);
        }
    }

    /** The block's TOML, on the lines that it has in the script, so that a parser's line numbers are right. */
    private @Nullable String block(List<String> text) {
        List<String> lines = text.stream().map(String::stripTrailing).toList();
        int first = lines.indexOf(OPENING);
        if (first < 0) {
            return null;
        }
        int last = -1;
        for (int at = first + 1; at < lines.size() && isComment(lines.get(at)); at++) {
            last = lines.get(at).equals(CLOSING) ? at : last;
        }
        if (last < 0) {
            throw origin.refusal("it is not closed; start each line with '# ', and end it with '# ///' within the "
                    + "script's first 64 KiB");
        }
        if (lines.lastIndexOf(OPENING) != first) {
            throw origin.refusal("there are two '# /// script' blocks; keep one");
        }
        StringBuilder toml = new StringBuilder("\n".repeat(first + 1));
        lines.subList(first + 1, last)
                .forEach(line -> toml.append(line, Math.min(2, line.length()), line.length())
                        .append('\n'));
        return toml.toString();
    }

    private static boolean isComment(String line) {
        return line.equals("#") || line.startsWith("# ") || line.startsWith("#\t");
    }

    private JsonNode parse(String toml) {
        try {
            JsonNode parsed = PARSED.get(toml);
            if (parsed == null) {
                parsed = TOML.readTree(toml);
                PARSED.put(toml, parsed);
            }
            return parsed;
        } catch (JacksonException error) {
            String line = error.getLocation() == null
                    ? ""
                    : " near line " + error.getLocation().getLineNr();
            throw origin.refusal("it is not TOML%s: %s".formatted(line, error.getOriginalMessage()));
        }
    }

    private void apply(JsonNode header, String python) {
        for (Map.Entry<String, JsonNode> field : header.properties()) {
            String key = field.getKey();
            switch (key) {
                case "dependencies" -> texts(key, field.getValue()).forEach(text -> wanted.require(text, origin));
                case "requires-python" -> requirePython(text(key, field.getValue()), python);
                case "tool" -> field.getValue().path("uv").properties().forEach(this::applyUvSetting);
                default ->
                    throw origin.refusal("'%s' is unknown; use dependencies, requires-python or tool".formatted(key));
            }
        }
        wanted.addWheelsBeside(origin);
    }

    private void requirePython(String specifiers, String python) {
        boolean allowed;
        try {
            allowed = PythonVersions.allows(specifiers, python);
        } catch (IllegalArgumentException malformed) {
            throw origin.refusal("requires-python is '%s'; write it like \">=3.11\"".formatted(specifiers));
        }
        if (!allowed) {
            throw origin.refusal("requires-python is '%s', and the runner's Python is %s; name another with --python"
                    .formatted(specifiers, python));
        }
    }

    private void applyUvSetting(Map.Entry<String, JsonNode> setting) {
        String key = setting.getKey();
        JsonNode value = setting.getValue();
        switch (key) {
            case "index-url", "exclude-newer", "prerelease", "resolution" ->
                wanted.option("--" + key, text(key, value), origin);
            case "extra-index-url", "find-links" ->
                texts(key, value).forEach(text -> wanted.option("--" + key, text, origin));
            case "constraint-dependencies" -> texts(key, value).forEach(text -> wanted.constrain(text, origin));
            case "no-index" -> {
                if (!value.isBoolean()) {
                    throw origin.refusal("no-index must be true or false");
                }
                if (value.booleanValue()) {
                    wanted.option("--no-index", "", origin);
                }
            }
            case "index" -> value.forEach(this::applyIndex);
            default ->
                throw origin.refusal(
                        "tool.uv.%s is not supported; remove it, and name a wheel by its path or URL in dependencies"
                                .formatted(key));
        }
    }

    /** Its name is dropped: uv would send the operator's password for that name to the script's URL. */
    private void applyIndex(JsonNode index) {
        index.fieldNames().forEachRemaining(key -> {
            if (!List.of("name", "url", "default").contains(key)) {
                throw origin.refusal("tool.uv.index.%s is not supported; remove it".formatted(key));
            }
        });
        String option = index.path("default").asBoolean() ? "--index-url" : "--extra-index-url";
        wanted.option(option, text("the url of each [[tool.uv.index]]", index.path("url")), origin);
    }

    private String text(String key, JsonNode value) {
        if (!value.isTextual()) {
            throw origin.refusal(key + " must be text in quotes");
        }
        return value.textValue();
    }

    private List<String> texts(String key, JsonNode value) {
        if (!value.isArray()) {
            throw origin.refusal(key + " must be a list, such as [\"one\", \"two\"]");
        }
        List<String> texts = new ArrayList<>();
        value.forEach(item -> texts.add(text("each of " + key, item)));
        return texts;
    }
}
