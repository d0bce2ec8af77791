epitaph_proto(report report)
