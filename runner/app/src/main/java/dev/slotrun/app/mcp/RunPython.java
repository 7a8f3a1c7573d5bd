package dev.slotrun.app.mcp;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Cancellation;
import dev.slotrun.LogListener;
import dev.slotrun.app.call.CallRequest;
import dev.slotrun.app.call.CallResult;
import dev.slotrun.app.call.Calls;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Tab;
import dev.slotrun.base.Text;
import dev.slotrun.egress.Egress;
import io.modelcontextprotocol.spec.McpSchema;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;

/** {@code POST /api/run} as a tool. A model writes its arguments, so they cannot open a private address. */
final class RunPython implements Tool {
    static final String NAME = "run_python";

    private static final String DESCRIPTION = """
            Runs a Python script in a sandbox, and returns its stdout, stderr, error, value and files. \
            Each call starts anew in an empty folder that holds `files`; nothing is kept between calls. \
            It has the standard library and `packages`, and no network unless `allow_hosts` gives some. \
            To return a JSON value: `from agentworks_output import get_input, set_output`, then `set_output(value)`. \
            Files that it writes in the working folder come back, and `plt.show()` returns the chart as an image.""";
    private static final int MOST_IMAGES = 20;
    /** Of each stream, in the text that a model reads. The structured result has it whole. */
    private static final int LONGEST_TEXT = 30_000;

    private final Calls calls;
    private final Egress egress;
    private final McpSchema.Tool description;

    RunPython(Calls calls, Egress egress) {
        this.calls = calls;
        this.egress = egress;
        description = McpSchema.Tool.builder(NAME, Wire.MAPPER, Text.resource(RunPython.class, "run_python.json"))
                .description(DESCRIPTION)
                .build();
    }

    @Override
    public McpSchema.Tool description() {
        return description;
    }

    @Override
    public McpSchema.CallToolResult call(String user, byte[] arguments, Cancellation gone) {
        CallResult result = calls.run(
                user,
                _ -> CallRequest.parse(arguments).withPublicHostsOnly(egress.openToAll()),
                LogListener.NONE,
                gone);
        Map<String, Object> fields = result.toJson();
        var reply = McpSchema.CallToolResult.builder()
                .structuredContent(fields)
                .isError(fields.containsKey("error"))
                .addTextContent(textOf(fields, result));
        int images = 0;
        for (byte[] file : result.files().values()) {
            Optional<String> type = imageType(file);
            if (type.isPresent() && images++ < MOST_IMAGES) {
                Tab.addToFinish(2L * file.length);
                reply.addContent(
                        McpSchema.ImageContent.builder(Base64.getEncoder().encodeToString(file), type.get())
                                .build());
            }
        }
        return reply.build();
    }

    /** The same fields, without what would only fill a model's context. */
    private static String textOf(Map<String, Object> fields, CallResult result) {
        Map<String, Object> shown = new LinkedHashMap<>(fields);
        Map<String, String> sizes = new LinkedHashMap<>();
        result.files().forEach((path, content) -> sizes.put(path, content.length + " bytes"));
        shown.put("files", sizes);
        shown.remove("base");
        shown.put("stdout", shortened(result.outcome().stdout().text()));
        shown.put("stderr", shortened(result.outcome().stderr().text()));
        result.outcome().output().ifPresent(value -> {
            // It is text once more while it is sent.
            Tab.addToFinish(2L * value.size());
            if (value.size() > LONGEST_TEXT) {
                shown.put("output", "(%d bytes, which only the structured result has)".formatted(value.size()));
            }
        });
        return new String(JsonText.write(shown), UTF_8);
    }

    private static String shortened(String text) {
        if (text.codePointCount(0, text.length()) <= LONGEST_TEXT) {
            return text;
        }
        int head = text.offsetByCodePoints(0, LONGEST_TEXT / 2);
        int tail = text.offsetByCodePoints(text.length(), -LONGEST_TEXT / 2);
        return "%s\n[%d characters left out]\n%s".formatted(text.substring(0, head), tail - head, text.substring(tail));
    }

    /** By content, since a model's provider refuses an image that is not what it is called. */
    private static Optional<String> imageType(byte[] file) {
        String start = new String(file, 0, Math.min(file.length, 12), ISO_8859_1);
        if (start.startsWith("\u0089PNG\r\n")) {
            return Optional.of("image/png");
        } else if (start.startsWith("\u00FF\u00D8\u00FF")) {
            return Optional.of("image/jpeg");
        } else if (start.startsWith("GIF87a") || start.startsWith("GIF89a")) {
            return Optional.of("image/gif");
        }
        return start.startsWith("RIFF") && start.startsWith("WEBP", 8) ? Optional.of("image/webp") : Optional.empty();
    }
}
