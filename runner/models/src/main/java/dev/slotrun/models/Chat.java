package dev.slotrun.models;

import dev.slotrun.base.JsonText;
import dev.slotrun.models.internal.codec.Codec;
import dev.slotrun.models.internal.codec.Completion;
import dev.slotrun.models.internal.codec.Message;
import dev.slotrun.models.internal.transport.Backoff;
import dev.slotrun.models.internal.transport.Endpoint;
import dev.slotrun.models.internal.transport.Post;
import dev.slotrun.models.internal.transport.Setback;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** One conversation, for one thread. Each of the model's messages goes back to it whole. */
public final class Chat {
    private static final Pattern NAMES_STREAMING = Pattern.compile("(?i)\\bstream(ing)?\\b");

    private final Codec codec;
    private final Model model;
    private final String system;
    private final List<Tool> tools;
    private final Endpoint endpoint;
    private final Post post;
    private final Caller caller;
    private final List<Object> history = new ArrayList<>();
    private final Set<String> refusedFields = new HashSet<>();

    Chat(Model model, String system, List<Tool> tools, Endpoint endpoint, Post post, Caller caller) {
        this.codec = Codec.of(model.provider());
        this.model = model;
        this.system = system;
        this.tools = tools;
        this.endpoint = endpoint;
        this.post = post;
        this.caller = caller;
    }

    /** Adds a user's message, and returns the model's. Throws {@link ModelException} if there is no finished one. */
    public Reply say(String text) {
        history.add(JsonText.object("role", "user", "content", text));
        return next();
    }

    /** As {@link #say}, with an answer to each call of the last reply. */
    public Reply answer(List<Tool.Answer> answers) {
        history.addAll(codec.answers(answers));
        return next();
    }

    private Reply next() {
        try {
            Message message = askUntilAnswered();
            if (!message.isEmpty()) {
                // Providers refuse a history that holds an empty message.
                history.add(message.json());
            }
            return new Reply(message.answer(), message.calls(), message.json().size());
        } catch (ModelException failed) {
            throw new ModelException(failed.kind(), endpoint.shown(failed.reason()), failed.retryAfter());
        }
    }

    private Message askUntilAnswered() {
        var backoff = new Backoff(endpoint, caller);
        while (true) {
            Map<String, Object> request = codec.request(model, system, tools, history);
            request.keySet().removeAll(refusedFields);
            try {
                return ask(request);
            } catch (Setback setback) {
                if (!gaveUpStreamField(setback)) {
                    backoff.waitAfter(setback);
                }
            }
        }
    }

    private Message ask(Map<String, Object> request) {
        Completion completion = codec.completion();
        try {
            post.send(request, completion, caller);
        } finally {
            completion.tokens().ifPresent(caller::spent);
        }
        return completion.finished();
    }

    /** The user did not ask for these fields, so a server that refuses one must not fail the node. */
    private boolean gaveUpStreamField(Setback setback) {
        String complaint = setback.complaint();
        boolean changed = complaint.contains("stream_options")
                ? refusedFields.add("stream_options")
                : NAMES_STREAMING.matcher(complaint).find()
                        && refusedFields.addAll(List.of("stream", "stream_options"));
        if (changed) {
            caller.note("%s; asking again without %s"
                    .formatted(
                            endpoint.shown(setback.reason()),
                            refusedFields.contains("stream") ? "streaming" : "stream_options"));
        }
        return changed;
    }
}
