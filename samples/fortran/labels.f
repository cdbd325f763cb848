C     Fixed form: labelled DO, computed GOTO, arithmetic IF and
C     continuation lines.
C     flags: -std=legacy
      PROGRAM LABELS
      INTEGER I, J, K, TOTAL
      TOTAL = 0                         ! count: 1
      DO 20 I = 1, 3                    ! count: 4; loop: 1 entries, 3 trips
         DO 10 J = 1, 4                 ! count: 15; loop: 3 entries, 12 trips
            TOTAL = TOTAL               ! count: 12
C              A comment may stand inside a statement.
     &            + I * J
     1            - 1
   10    CONTINUE
   20 CONTINUE
C
      DO 60 I = 1, 7                    ! count: 8; loop: 1 entries, 7 trips
         GO TO (30, 40, 50), MOD(I, 4)  ! count: 7; branches: 1 2 2 2
         TOTAL = TOTAL + 100            ! count: 1
         GO TO 60                       ! count: 1
   30    TOTAL = TOTAL + 1              ! count: 2
   40    TOTAL = TOTAL * 2              ! count: 4
         GO TO 60                       ! count: 4
   50    TOTAL = TOTAL - 3              ! count: 2
   60 CONTINUE
C
      K = -3                            ! count: 1
   70 K = K + 1                         ! count: 4
      IF (K) 70, 80, 90                 ! count: 4; branches: 1 1 2
   80 TOTAL = TOTAL + 7                 ! count: 1
      GO TO 70                          ! count: 1
   90 WRITE (*, 100) TOTAL,             ! count: 1
     $               K
  100 FORMAT (2I8)
      END
