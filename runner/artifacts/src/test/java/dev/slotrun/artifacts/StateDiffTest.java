package dev.slotrun.artifacts;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.artifacts.internal.validate.StateDiff;
import dev.slotrun.artifacts.internal.validate.States;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each issue is written as its type, with a ! if it is critical. A black-box test holds the rules to agentenv's. */
class StateDiffTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            12.5                        | ' 12.50001'            | ``
            12.5                        | 12.5001                | VALUE_MISMATCH!
            9007199254740993            | 9007199254740992       | VALUE_MISMATCH!
            1e-999999999                | 0                      | ``
            1e999999999                 | 1e999999998            | VALUE_MISMATCH!
            NaN                         | NaN                    | ``
            '2024-03-01T23:30:00-01:00' | '2024-03-02 00:30Z'    | ``
            '2024-03-01T10:00:00'       | '2024-03-01'           | ``
            '2024-03-01T10:00:00'       | '2024-03-01T10:00:01'  | VALUE_MISMATCH!
            '2024-02-30'                | '2024-03-01'           | VALUE_MISMATCH!
            []                          | 'anything'             | ``
            ' '                         | ''                     | ``
            'text'                      | null                   | VALUE_MISMATCH!
            'text'                      | 7                      | TYPE_COERCION
            {'a':1,'b':''}              | {'a':1,'c':2}          | ``
            {'a':1,'b':2}               | {'a':1}                | VALUE_MISMATCH!
            [{'a':1},{'a':2}]           | [{'id':1,'a':2},{'id':2,'a':1}] | ``
            [1,2]                       | [2,1]                  | VALUE_MISMATCH!
            """)
    void values(String earlier, String later, String issues) throws IOException {
        assertThat(issues("[{'id':1,'v':" + earlier + "}]", "[{'id':1,'v':" + later + "}]", false))
                .isEqualTo(issues);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            [{'id':1,'v':1},{'id':2,'v':2}] | [{'id':'2','v':2},{'id':'1','v':1}] | ``
            [{'id':1},{'id':2},3]           | [{'id':1}]                          | COUNT_MISMATCH!
            [{'id':1,'v':1}]                | [{'id':2,'v':2}]                    | ``
            [{'v':1}]                       | [{'v':2}]                           | VALUE_MISMATCH!
            [{'id':1,'entity_id':1,'v':1},{'id':1,'entity_id':2,'v':2}] | [{'id':1,'entity_id':2,'v':2},{'id':1,'entity_id':1,'v':1}] | ``
            [{'id':1,'v':''}]               | [{'id':1,'w':1}]                    | DROPPED_FIELD ADDED_FIELD
            [{'id':1,'v':0}]                | [{'id':1}]                          | DROPPED_FIELD!
            [{'id':1,'v':{'a':1,'b':2,'c':3}}] | [{'id':1,'a':1,'b':2}]           | ADDED_FIELD ADDED_FIELD DROPPED_FIELD
            [{'id':1,'v':{'a':1,'b':2}}]    | [{'id':1,'a':1}]                    | ADDED_FIELD DROPPED_FIELD!
            {'a':1}                         | {'b':2}                             | ``
            {'a':1}                         | []                                  | TYPE_COERCION
            """)
    void records(String earlier, String later, String issues) throws IOException {
        assertThat(issues(earlier, later, false)).isEqualTo(issues);
    }

    @Test
    void betweenTheExportsEveryIssueIsCritical() throws IOException {
        assertThat(issues("[{'id':1,'v':'a'}]", "[{'id':1,'v':1,'w':1}]", true))
                .isEqualTo("TYPE_COERCION! ADDED_FIELD!");
    }

    @Test
    @Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
    void aChangeAtTheEndOfALongThreadOfRepliesIsFound() throws IOException {
        String thread = "[{'replies':".repeat(60) + "%d" + "}]".repeat(60);

        assertThat(issues(thread.formatted(1), thread.formatted(2), false)).isEqualTo("VALUE_MISMATCH!");
    }

    private static String issues(String earlier, String later, boolean betweenExports) throws IOException {
        return StateDiff.between(state(earlier), state(later), betweenExports).stream()
                .map(issue -> issue.type() + (issue.isCritical() ? "!" : ""))
                .collect(Collectors.joining(" "));
    }

    private static JsonNode state(String entity) throws IOException {
        byte[] json = ("\uFEFF{'e':" + entity + "}").replace('\'', '"').getBytes(UTF_8);
        return States.read(new ByteArrayInputStream(json)).orElseThrow();
    }
}
