package dev.slotrun.relay.internal.schema;

import com.networknt.schema.Error;
import com.networknt.schema.ExecutionConfig;
import com.networknt.schema.ExecutionContext;
import com.networknt.schema.annotation.Annotation;
import com.networknt.schema.annotation.Annotations;
import dev.slotrun.Cancellation;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** The state of one check. The library reports to it at each keyword, which is where it is stopped and trimmed. */
final class Evaluation extends ExecutionContext {
    /** For patterns, to which the library hands nothing but the text. */
    static final ScopedValue<Evaluation> CURRENT = ScopedValue.newInstance();

    static final int MOST_ERRORS = 100;
    private static final int MOST_ANNOTATIONS = 10_000;
    private static final int MOST_COMPILED_PATTERNS = 32;

    final Cancellation stop;
    private volatile boolean stopped;
    private final Map<EcmaPattern, Predicate<String>> compiled = new HashMap<>();

    /** The verdict's errors first, then those of each subschema that is only being tried. */
    private final List<List<Error>> open = new ArrayList<>(List.of(getErrors()));

    private final Annotations annotations = new Annotations() {
        // Only those of the parts that are still being checked will be read again.
        @Override
        public void put(Annotation annotation) {
            asMap().keySet().removeIf(place -> !annotation.getInstanceLocation().startsWith(place));
            super.put(annotation);
            if (asMap().getOrDefault(annotation.getInstanceLocation(), List.of())
                            .size()
                    > MOST_ANNOTATIONS) {
                throw new Unchecked("over %d subschemas apply to one part; use fewer".formatted(MOST_ANNOTATIONS));
            }
        }
    };

    Evaluation(ExecutionConfig config, Cancellation stop) {
        super(config);
        this.stop = stop;
    }

    void end() {
        stopped = true;
    }

    void proceed() {
        if (stopped || Thread.currentThread().isInterrupted()) {
            throw new Unchecked("the check was stopped");
        }
    }

    /** The errors so far that no later keyword can take back. */
    List<Error> verdict() {
        return open.getFirst();
    }

    /** A compiled pattern can be a thousand times its text, so a plan keeps none. */
    Predicate<String> compiled(EcmaPattern pattern) {
        if (compiled.size() == MOST_COMPILED_PATTERNS && !compiled.containsKey(pattern)) {
            compiled.clear();
        }
        return compiled.computeIfAbsent(pattern, _ -> pattern.compile());
    }

    @Override
    public Annotations getAnnotations() {
        return annotations;
    }

    @Override
    public void evaluationPathAddLast(String keyword) {
        trim();
        super.evaluationPathAddLast(keyword);
    }

    @Override
    public void addError(Error error) {
        trim();
        super.addError(error);
    }

    @Override
    @SuppressWarnings("ReferenceEquality") // Two empty lists are equal.
    public void setErrors(List<Error> errors) {
        int depth = open.size() - 1;
        while (depth >= 0 && open.get(depth) != errors) {
            depth--;
        }
        if (depth < 0) {
            open.add(errors);
        } else {
            open.subList(depth + 1, open.size()).clear();
        }
        super.setErrors(errors);
    }

    /** A subschema with one error has failed, so dropping its later ones changes no verdict. */
    private void trim() {
        proceed();
        if (verdict().size() >= MOST_ERRORS) {
            throw new Unchecked("there are enough errors");
        }
        // Some keywords copy errors straight into the list above their own.
        for (int depth = Math.max(1, open.size() - 2); depth < open.size(); depth++) {
            List<Error> errors = open.get(depth);
            while (errors.size() > MOST_ERRORS) {
                errors.removeLast();
            }
        }
    }
}
