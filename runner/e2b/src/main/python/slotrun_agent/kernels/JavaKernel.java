import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import jdk.jshell.Diag;
import jdk.jshell.EvalException;
import jdk.jshell.JShell;
import jdk.jshell.Snippet;
import jdk.jshell.SnippetEvent;
import jdk.jshell.SourceCodeAnalysis;
import sun.misc.Signal;

/** Runs cells in one JShell. agent/contexts.py describes what it reads and writes, here on descriptor 0. */
public final class JavaKernel {
    private final InputStream cells = System.in;
    private final PrintStream events = new PrintStream(new FileOutputStream(FileDescriptor.in), true, UTF_8);
    private final JShell shell = JShell.builder().executionEngine("local").build();

    public static void main(String[] arguments) throws IOException {
        new JavaKernel().serve();
    }

    private void serve() throws IOException {
        System.setIn(InputStream.nullInputStream());
        // As at E2B, variables are system properties, since Java cannot change its environment.
        System.getenv().forEach(System.getProperties()::putIfAbsent);
        Signal.handle(new Signal("INT"), signal -> shell.stop());
        for (String name : "io math nio.file util util.concurrent util.function util.regex util.stream".split(" ")) {
            shell.eval("import java." + name + ".*;");
        }
        while (true) {
            emit("\"type\":\"end\"");
            String code = readField();
            Map<String, String> before = new HashMap<>();
            for (String pair; !(pair = readField()).isEmpty(); ) {
                String[] parts = pair.split("=", 2);
                before.put(parts[0], System.setProperty(parts[0], parts[1]));
            }
            run(code);
            before.forEach((name, value) -> System.getProperties().compute(name, (key, now) -> value));
        }
    }

    /** Stops at the first snippet that fails. The value of a last expression is the result. */
    private void run(String code) {
        String value = null;
        for (String rest = code; !rest.isBlank(); ) {
            SourceCodeAnalysis.CompletionInfo next = shell.sourceCodeAnalysis().analyzeCompletion(rest);
            if (next.completeness() == SourceCodeAnalysis.Completeness.EMPTY) {
                break;
            }
            String source = next.completeness().isComplete() ? next.source() : rest;
            rest = next.completeness().isComplete() ? next.remaining() : "";
            SnippetEvent event = shell.eval(source).get(0);
            if (reportFailure(event)) {
                return;
            }
            Snippet snippet = event.snippet();
            boolean shown = snippet.kind() == Snippet.Kind.EXPRESSION
                    || snippet.subKind() == Snippet.SubKind.TEMP_VAR_EXPRESSION_SUBKIND;
            value = shown && !"null".equals(event.value()) ? event.value() : null;
        }
        if (value != null) {
            emit("\"type\":\"result\",\"is_main_result\":true,\"text\":" + quoted(value));
        }
    }

    private boolean reportFailure(SnippetEvent event) {
        Exception thrown = event.exception();
        if (thrown != null) {
            String name = thrown instanceof EvalException
                    ? ((EvalException) thrown).getExceptionClassName()
                    : thrown.getClass().getSimpleName();
            emitError(name, String.valueOf(thrown.getMessage()), event.snippet());
        } else if (event.status() == Snippet.Status.REJECTED) {
            String faults = shell.diagnostics(event.snippet())
                    .filter(Diag::isError)
                    .map(fault -> fault.getMessage(Locale.ROOT))
                    .collect(Collectors.joining("\n"));
            emitError("CompilationException", faults, event.snippet());
        }
        return thrown != null || event.status() == Snippet.Status.REJECTED;
    }

    private void emitError(String name, String value, Snippet where) {
        emit(String.format(
                "\"type\":\"error\",\"name\":%s,\"value\":%s,\"traceback\":%s",
                quoted(name), quoted(value), quoted(name + ": " + value + "\n\tin " + where.source().strip())));
    }

    private void emit(String members) {
        System.out.flush();
        System.err.flush();
        events.println("{" + members + "}");
    }

    private static String quoted(String text) {
        return text.chars()
                .mapToObj(c -> c < ' ' || c == '"' || c == '\\' ? String.format("\\u%04x", c) : String.valueOf((char) c))
                .collect(Collectors.joining("", "\"", "\""));
    }

    private String readField() throws IOException {
        ByteArrayOutputStream field = new ByteArrayOutputStream();
        for (int next; (next = cells.read()) != 0; field.write(next)) {
            if (next < 0) {
                System.exit(0);
            }
        }
        return field.toString(UTF_8);
    }
}
