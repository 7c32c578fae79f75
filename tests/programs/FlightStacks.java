// SPDX-License-Identifier: GPL-2.0-or-later
/* Usage: FlightStacks FILE.jfr Prints each of the flight recorder's samples, outermost method first. */

import java.nio.file.Path;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

public class FlightStacks {
    public static void main(String[] words) throws java.io.IOException {
        for (RecordedEvent event : RecordingFile.readAllEvents(Path.of(words[0]))) {
            if (!event.getEventType().getName().equals("jdk.ExecutionSample") || event.getStackTrace() == null) continue;
            StringBuilder line = new StringBuilder();
            for (RecordedFrame frame : event.getStackTrace().getFrames()) {
                line.insert(0, frame.getMethod().getType().getName() + "." + frame.getMethod().getName() + " ");
            }
            System.out.println(line);
        }
    }
}
