description: Six turns of jokes, in which each request leans on the one before
language: de
# `about` takes any one of its words, also inside a longer word, so a joke need not say "Roboter".
timing: {max_reply_s: 60}

clips:
  joke: {text: "Kennst du einen Witz über einen kleinen Roboter? Erzähl ihn bitte ganz."}
  another: {text: "Noch einen, bitte."}
  longer: {text: "Mach den letzten länger, ungefähr sechs Sätze, und lass die Figuren miteinander sprechen."}
  station: {text: "Jetzt einen neuen Roboterwitz, der am Bahnhof spielt."}
  cat: {text: "Nun einen Witz über eine Katze, in dem kein Roboter vorkommt."}
  one-more: {text: "Und noch einen."}

scenarios:
  - id: jokes
    steps:
      - id: joke
        kind: reply
        say: joke
        expect: &joke
          does_task: true
          no_repeats: true
          differs_from_previous: true
          min_words: 6
          about: [Roboter, Robo, Robby, Android, Blech, Schraub, Akku, Batterie, Schaltkreis, Platine, Festplatte, Ladestation, Steckdose, piep, Update, Byte]
        simulated_reply: Ein Roboter geht zum Arzt, weil der Roboter eine Schraube locker hat.
      - id: another
        kind: reply
        say: another
        needs: joke
        expect: *joke
        simulated_reply: Warum macht der Roboter keinen Urlaub? Ein Roboter kann einfach nicht abschalten.
      - id: longer
        kind: reply
        say: longer
        needs: another
        expect: {<<: *joke, min_words: 30}
        simulated_reply: Der Roboter fragt seinen Freund, wohin ein Roboter im Sommer fahren soll.
      - id: station
        kind: reply
        say: station
        expect: {<<: *joke, matches: "bahn|zug|züge|gleis|schaffner|schalter|fahrkarte|ticket|fahrplan|durchsage|\\bice\\b"}
        simulated_reply: Ein Roboter steht am Bahnhof und fragt den Zug, ob er auch ein Roboter ist.
      - id: cat
        kind: reply
        say: cat
        expect: &cat {<<: *joke, about: [Katze, Kätz, Kater, Miez, miau, schnurr, Stubentiger, Samtpfote]}
        simulated_reply: Eine Katze sitzt am Computer, denn die Katze hat die Maus gesehen.
      - id: one-more
        kind: reply
        say: one-more
        needs: cat
        expect: *cat
        simulated_reply: Was trinkt die Katze am Morgen? Die Katze trinkt Milch gegen den Kater.
