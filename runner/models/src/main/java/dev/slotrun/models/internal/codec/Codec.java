package dev.slotrun.models.internal.codec;

import dev.slotrun.models.Model;
import dev.slotrun.models.Provider;
import dev.slotrun.models.Tool;
import java.util.List;
import java.util.Map;

/** One protocol. What it makes is for {@code JsonText} to write. */
public interface Codec {
    static Codec of(Provider provider) {
        return switch (provider) {
            case OPENAI -> new OpenAiCodec();
            case ANTHROPIC -> new AnthropicCodec();
        };
    }

    /** A new map, which asks for a stream. */
    Map<String, Object> request(Model model, String system, List<Tool> tools, List<Object> history);

    /** The messages that carry the answers to one reply's calls. */
    List<Map<String, Object>> answers(List<Tool.Answer> answers);

    /** A reader for one request's reply. */
    Completion completion();
}
