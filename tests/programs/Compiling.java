// SPDX-License-Identifier: GPL-2.0-or-later
/* Usage: Compiling SECONDS ARGUMENT... Runs javac again and again, for that much CPU time. */

import java.lang.management.ManagementFactory;
import java.util.Arrays;
import javax.tools.ToolProvider;

public class Compiling {
    public static void main(String[] words) {
        String[] arguments = Arrays.copyOfRange(words, 1, words.length);
        long endNs = Long.parseLong(words[0]) * 1000000000;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < endNs) {
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) != 0) System.exit(1);
            System.out.println("compiled");
        }
    }
}
